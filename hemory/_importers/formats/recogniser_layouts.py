"""Where each speech recogniser's JSON has its text, times and speakers.

Vendors' replies differ mostly in the names of their keys, so each is described by a `Layout`, and
`recognisers.py` reads them all. To add a vendor, add an entry to `LAYOUTS`.

A layout's fields are paths. A path is keys with dots between them, in which a number is one item of
a list and `*` is each item. A field may list several paths with spaces between them, and the first
that leads to a value is used. So `words="monologues.*.elements.*"` finds the word in:

    {"monologues": [{"speaker": 1, "elements": [{"value": "Hello", "ts": 0.5}]}]}

A reply is read by its segments if it has any, else by its words, and else as one text. A segment or
word inherits its speaker and channel from the objects around it, as "Hello" does here.
"""

from collections.abc import Callable

from attrs import frozen

from hemory._importers.documents import MILLISECONDS, Node


@frozen
class Layout:
    """One shape of reply. Several layouts may share the name of a format."""

    format: str
    recognises: Callable[[Node], object]  # returns a true value for a reply of this shape
    envelopes: str = ""  # where the reply may be inside a wrapper, such as a webhook's payload
    # Paths from the top of the reply.
    segments: str = ""
    diarized: str = ""  # the segments once more, this time with their speakers
    words: str = ""
    whole: str = "text"  # the transcript as one text
    turns: str = ""  # a separate list of who speaks from when, for words that name no speaker
    # Paths inside a segment or a word.
    text: str = "text word"
    own_words: str = "words.*"  # the words of a segment
    start: str = "start"
    end: str = "end"
    length: str = "duration"  # used if there is no end
    speaker: str = "speaker_name speaker speaker_id"
    channel: str = ""  # set only if each audio channel numbers its speakers anew
    unit: float = 1  # seconds per unit of the reply's times. A key such as `start_ms` overrides it
    words_overrule: bool = False  # whether a word's speaker overrides its segment's speaker
    # Whether the recogniser puts spaces between words even in Chinese, so that they must be
    # removed. If False, a space in Chinese text ends a clause, and is kept.
    spaces_every_word: bool = False


def _is_list_of_segments(top: Node) -> bool:
    return top.first_item().has("text") and top.first_item().has("start", "speaker", "timestamp")


def _is_scribe(top: Node) -> bool:
    """Recognise ElevenLabs' Scribe, whose reply may hold a transcript for each channel."""
    top = top["transcripts"].first_item() or top
    is_typed = top.at("words.0.type").value in ("word", "spacing", "audio_event")
    return is_typed or (
        top.has("words") and top.has("language_probability") and not top.has("segments")
    )


def _whisper(format: str, recognises: Callable[[Node], object]) -> Layout:
    """Make a layout for a Whisper variant. The variants differ only in name and `recognises`."""
    return Layout(
        format,
        recognises,
        segments="segments.* chunks.* *",
        diarized="speakers.* chunks.*",
        words="words.* word_segments.*",
        start="start timestamp.0 start_ms",
        end="end timestamp.1 end_ms",
    )


# In the order in which they are tried: the more distinctive a layout's keys, the earlier.
LAYOUTS = [
    Layout(
        "deepgram",
        lambda top: top["results"].has("channels", "utterances"),
        segments="results.utterances.* "
        "results.channels.*.alternatives.0.paragraphs.paragraphs.*.sentences.*",
        words="results.channels.*.alternatives.0.words.*",
        whole="results.channels.*.alternatives.0.transcript",
        text="punctuated_word word transcript text",
        channel="channel",
        words_overrule=True,
        spaces_every_word=True,
    ),
    Layout(
        "aws-transcribe",
        lambda top: top["results"].has("items", "transcripts"),
        words="results.channel_labels.channels.*.items.* results.items.*",
        whole="results.transcripts.*.transcript",
        turns="results.speaker_labels.segments.*.items.* results.speaker_labels.segments.*",
        text="alternatives.0.content",
        start="start_time",
        end="end_time",
        speaker="speaker_label channel_label",
        spaces_every_word=True,
    ),
    Layout(
        "gladia",
        lambda top: top.has("full_transcript") or top.at("prediction.0").has("time_begin"),
        envelopes="result.transcription payload.transcription transcription",
        segments="utterances.* prediction.*",
        whole="full_transcript",
        text="text word transcription",
        start="start time_begin",
        end="end time_end",
        channel="channel",
    ),
    Layout(
        "assemblyai",
        lambda top: (
            top.has("utterances", "sentences", "paragraphs", "words", "text")
            and top.has("audio_duration", "audio_url", "acoustic_model")
        ),
        segments="utterances.* sentences.* paragraphs.*",
        words="words.*",
        unit=MILLISECONDS,
        words_overrule=True,
        spaces_every_word=True,
    ),
    Layout(
        "elevenlabs",
        _is_scribe,
        envelopes="data.transcription",
        words="transcripts.*.words.* words.*",
        whole="transcripts.*.text text",
    ),
    Layout(
        "azure-speech",
        lambda top: top.has("recognized_phrases", "combined_phrases"),
        segments="recognized_phrases.* phrases.*",
        text="n_best.0.display text",
        start="offset_in_ticks offset_milliseconds",
        length="duration_in_ticks duration_milliseconds",
        channel="channel",
    ),
    Layout(
        "speechmatics",
        lambda top: (
            top.at("results.0.alternatives.0").has("content")
            or (top["results"].value == [] and top.has("job"))
        ),
        words="results.*",
        text="alternatives.0.content",
        start="start_time",
        end="end_time",
        speaker="alternatives.0.speaker channel",
    ),
    Layout(
        "speechmatics",
        lambda top: top.at("words.0").has("name") and top.at("words.0").has("time"),
        words="words.*",
        turns="speakers.*",
        text="name",
        start="time",
    ),
    Layout(
        "rev-ai",
        lambda top: top.has("monologues"),
        words="monologues.*.elements.*",
        text="value",
        start="ts timestamp",
        end="end_ts end_timestamp",
        speaker="speaker_info.display_name speaker_name speaker.name speaker.id speaker",
    ),
    Layout(
        "tencent-meeting",
        lambda top: top.at("paragraphs.0").has("pid"),
        envelopes="minutes",
        segments="paragraphs.*.sentences.*",
        start="start_time",
        end="end_time",
        speaker="speaker.user_name speaker_info.username",
        unit=MILLISECONDS,
    ),
    Layout(
        "whisper-cpp",
        lambda top: isinstance(top["transcription"].value, list),
        segments="transcription.*",
        start="offsets.from timestamps.from",
        end="offsets.to timestamps.to",
        unit=MILLISECONDS,
    ),
    Layout(
        "vosk",
        lambda top: any(
            each.at("result.0").has("word")
            or (all(each.has(key) for key in ("content", "start", "end")) and not each.has("role"))
            for each in top.items()[:20]
        ),
        segments="*",
        words="result.*",
        text="text content word",
        own_words="result.* words.*",
        spaces_every_word=True,
    ),
    _whisper(
        "whisperx",
        lambda top: (
            top.at("segments.0.words.0").has("score")
            or top.has("word_segments", "speaker_embeddings")
            or _is_list_of_segments(top)
        ),
    ),
    _whisper(
        "whisper",
        lambda top: (
            top.has("segments", "words")
            or top.at("chunks.0").has("timestamp")
            or isinstance(top["text"].value, str)
        ),
    ),
]
