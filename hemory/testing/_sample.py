"""An invented week, with the cases that trip agents up."""

from typing import TypeVar, overload

from hemory._backends.memory.vault import MemoryVault
from hemory._vault import Vault
from hemory.testing._builder import VaultBuilder

V = TypeVar("V", bound=Vault)


@overload
def sample_vault() -> MemoryVault: ...
@overload
def sample_vault(into: V) -> V: ...
def sample_vault(into: Vault | None = None) -> Vault:
    """Build the first week of June 2026 in the life of Noor, who is fiction, like everyone in it.

    It has English and Chinese, Shanghai and Berlin, two recordings that overlap, a person with two
    voices, a dismissed television, a label with no voiceprint, a frequent voice that nobody has
    named yet and a stranger who sounds like it, and two chats.

    Args:
        into: An empty vault of any backend to fill. By default a new `MemoryVault` is made.

    Returns:
        The filled vault.
    """
    return _week().fill(MemoryVault() if into is None else into)


def _week() -> VaultBuilder:
    return (
        VaultBuilder(timezone="Asia/Shanghai")
        .recording(
            "mon-standup",
            "2026-06-01 09:30",
            "Noor: Morning. Where are we with the tea shop launch?",
            "Mei: 装修下周完工，但是预算已经超了百分之八。",
            "Noor: Eight percent over budget. What pushed it up?",
            "supplier: That's on us, the counter was cut twice. I'll take it off the invoice.",
            "Mei: 谢谢你，Tomas。那我周三前更新成本表。",
            "-: [door closes]",
            title="Monday standup",
        )
        .recording(
            "tue-lunch",
            "2026-06-02 12:15",
            "Mei: 这家的龙井不错，我们可以问问进货价。",
            "waiter: 两位还需要点什么吗？",
            "Noor: Just the bill, thanks. Mei, can you ask who supplies them?",
            "Mei: 好，我明天打电话。",
            title="Lunch with Mei",
        )
        .recording(
            "tue-evening",
            "2026-06-02 23:58",
            "tv: And in business news, the city has approved next year's transport budget.",
            "Noor: Note to self: pack the samples, the flight is at ten.",
            "00:01 tv: Tomorrow will be warm, with showers in the afternoon.",
        )
        .recording(
            "thu-workshop",
            "2026-06-04 10:00",
            "supplier: Welcome to Berlin. This oak is from the yard on Hafenstraße.",
            "Noor: It's lovely. Can the shelves ship by the twentieth?",
            "10:02 supplier: The eighteenth, if you sign today. The order number is AB-12.",
            "10:04 Noor: Mei says yes. Let's sign.",
            title="At the joinery",
            timezone="Europe/Berlin",
        )
        .recording(
            "thu-call",
            "2026-06-04 10:02:30",
            "Noor: Mei, quick one: is there room in the budget for oak shelves?",
            "mei-phone: 有，只要不超过两万。",
            "Noor: It's eighteen thousand with shipping.",
            "mei-phone: 那就签吧。",
            title="Call about the shelves",
            timezone="Europe/Berlin",
        )
        .recording(
            "sat-cafe",
            "2026-06-06 15:00",
            "Lena: So when does the shop open? I want to be your first customer.",
            "Noor: The first of July. Bring crème brûlée and you drink for free.",
            "passer-by: Entschuldigung, ist der Stuhl noch frei?",
            "Lena: Deal. I'm putting it in my calendar now.",
            timezone="Europe/Berlin",
        )
        .person("Noor", notes="The owner of this vault.")
        .person(
            "Mei Lin", "Mei", "mei-phone", display_name="Mei", notes="Partner.\nKeeps the books."
        )
        .person("Lena", notes="Noor's sister, in Berlin.")
        .dismissed("tv")
        .alike("supplier", "passer-by")
        .without_voiceprint("waiter")
        .chat(
            "packing",
            "user: What should I take to Berlin in June?",
            "assistant: A light raincoat, the tea samples and a plug adapter.",
            started_at="2026-06-02 22:10",
            title="Packing for Berlin",
        )
        .chat(
            "opening-date",
            "user: Remember that the shop opens on 1 July.",
            "assistant: Noted: the tea shop opens on 1 July 2026.",
            started_at="2026-06-06 22:30",
            title="The opening date",
            project="/home/noor/tea-shop",
        )
    )
