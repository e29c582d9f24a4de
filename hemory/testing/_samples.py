"""Ready-made data: an invented week, and made-up speech in any amount.

`sample_vault` is small, and has the cases that trip agents up. `generate_recordings` is for tests
of scale: its text means nothing, but its words are about as unevenly frequent as real ones.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from random import Random
from typing import TypeVar, overload

from hemory._backends.memory_vault import MemoryVault
from hemory._core.recording import Line, Recording
from hemory._transcripts.loading import add_recording
from hemory._vault import Vault
from hemory.testing._builder import VaultBuilder

V = TypeVar("V", bound=Vault)


@overload
def sample_vault() -> MemoryVault: ...
@overload
def sample_vault(into: V) -> V: ...
def sample_vault(into: Vault | None = None) -> Vault:
    """Build the first week of June 2026 in the life of Noor, who is fiction, like everyone in it.

    It has English and Chinese, two time zones, two overlapping recordings and two chats. Speakers
    include a person with two voiceprints, a television marked as dismissed, a waiter with no
    voiceprint, and a frequent unnamed speaker together with a stranger who sounds similar.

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


# Made-up speech. A seed must keep giving the same speech, so the order of the draws cannot change.

T = TypeVar("T")

# Roughly by frequency, which the generator follows.
_ENGLISH = """the I and you that it to a yeah so we of is in think have but this be like just do
know okay for on if not with can right what there one about would they maybe then or could because
well need should really more time going good make see want something people next week meeting
today tomorrow plan question idea problem design price budget customer order number report team
project launch coffee train office deadline invoice contract supplier delivery schedule holiday
doctor birthday kitchen garden weather printer battery password insurance landlord passport
warehouse prototype spreadsheet dentist umbrella saxophone lighthouse marmalade"""
_CHINESE = """的 我们 是 这个 了 你 就 在 有 不 也 可以 觉得 然后 一个 因为 所以 现在 问题 时间 今天
明天 会议 项目 客户 成本 预算 合同 发票 进度 设计 价格 周末 咖啡 茶叶 机场 医生 仓库 样品 雨伞"""
_ZONES = ["Europe/London"] * 5 + ["Asia/Shanghai", "America/New_York", None]
_REGULARS = 20  # how many voices come back in many recordings


def generate_recordings(lines: int, seed: int = 0) -> Iterator[Recording]:
    """Make up any amount of speech, in English and Chinese, from January 2026 on.

    Some recordings overlap, and some are yielded out of time order. All have the speaker whose
    voiceprint is `"owner"`. Other speakers recur, appear in one recording, or have no voiceprint.

    Args:
        lines: How many lines there are in all the recordings together.
        seed: The same seed gives the same recordings, in every version of Python.

    Returns:
        An iterator over the recordings.
    """
    dice = _Dice(seed)
    clock = datetime(2026, 1, 1, 8, tzinfo=UTC)
    # The most lines in one recording. Even a small vault gets several recordings.
    most = max(5, min(lines // 4, 800))
    number = 0
    while lines > 0:
        number += 1
        count = min(lines, 1 + dice.below(most))
        lines -= count
        clock += timedelta(minutes=5 + dice.below(240))
        late = timedelta(days=dice.below(30) if dice.below(20) == 0 else 0)
        voiceprints: dict[str, str | None] = {"speaker_1": "owner"}
        for label in range(2, 3 + dice.below(4)):
            regular, stranger = f"regular-{dice.below(_REGULARS)}", f"stranger-{number}-{label}"
            voiceprints[f"speaker_{label}"] = dice.pick([regular] * 6 + [stranger] * 3 + [None])
        spoken = _dialogue(dice, count, list(voiceprints))
        yield Recording(f"rec_{number:06d}", clock - late, dice.pick(_ZONES), spoken, voiceprints)


def generated_vault(lines: int, seed: int = 0) -> MemoryVault:
    """Build a vault of made-up speech.

    Args:
        lines: How many lines it has.
        seed: The same seed gives the same vault.

    Returns:
        A `MemoryVault` in London's zone that holds `generate_recordings(lines, seed)`.
    """
    vault = MemoryVault("Europe/London")
    for recording in generate_recordings(lines, seed):
        add_recording(vault, recording)
    return vault


class _Dice:
    """Random draws that use only `Random.random`, whose output is the same in every Python."""

    def __init__(self, seed: int) -> None:
        self.fraction = Random(seed).random

    def below(self, count: int) -> int:
        return int(self.fraction() * count)

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]


def _dialogue(dice: _Dice, count: int, labels: list[str]) -> Iterator[Line]:
    """Make up the lines of one recording. One recording in eight is in Chinese."""
    vocabulary, space, stop = (_CHINESE, "", "。") if dice.below(8) == 0 else (_ENGLISH, " ", ".")
    words = vocabulary.split()
    # Zipf's law: a word's weight falls with its rank. These are the running totals of the weights.
    bounds = list(accumulate(1 / rank for rank in range(2, len(words) + 2)))
    start = 0.0
    for index in range(count):
        length = 1 + dice.below(dice.pick([3, 16, 70]))
        said = [words[bisect(bounds, dice.fraction() * bounds[-1])] for _ in range(length)]
        text = space.join(said) + stop
        end = start + 0.5 + length / 4
        yield Line(
            start, end, dice.pick(labels) if index else labels[0], text[0].upper() + text[1:]
        )
        start = end
