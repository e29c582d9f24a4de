"""One conversation in every format: two speakers, at 1.5 and 4 seconds."""

import json

HELLO, REPLY = "Crème for the café, please.", "It’s on its way."


def _words(text, start, key="word", scale=1, **extra):
    return [
        {key: word, "start": (start + n / 4) * scale, "end": (start + (n + 1) / 4) * scale, **extra}
        for n, word in enumerate(text.split())
    ]


def _segments(first, second, text="text", scale=1, speaker="speaker"):
    return [
        {"start": 1.5 * scale, "end": 3 * scale, text: HELLO, speaker: first},
        {"start": 4 * scale, "end": 5 * scale, text: REPLY, speaker: second},
    ]


def _amazon_items(text, start, **extra):
    for word in _words(text, start):
        bare = word["word"].rstrip(",.")
        times = {"start_time": str(word["start"]), "end_time": str(word["end"])}
        yield {**times, **extra, "type": "pronunciation", "alternatives": [{"content": bare}]}
        if bare != word["word"]:
            yield {"type": "punctuation", "alternatives": [{"content": word["word"][-1]}]}


def _scribe_words(text, start, speaker):
    for word in _words(text, start, "text", type="word", speaker_id=speaker):
        yield word
        yield word | {"text": " ", "type": "spacing"}


def _google_words(text, start, **extra):
    return [
        {"word": w["word"], "startTime": f"{w['start']}s", **extra} for w in _words(text, start)
    ]


def _json(document):
    return json.dumps(document, ensure_ascii=False, indent=1)


_NAMED, _LETTERS = ("Ann Lee", "Bo"), ("A", "B")
_NUMBERED, _DIARIZED = ("speaker_0", "speaker_1"), ("SPEAKER_00", "SPEAKER_01")
_DEEPGRAM_WORDS = [
    word | {"word": "lower"}
    for text, start, who in [(HELLO, 1.5, 0), (REPLY, 4, 1)]
    for word in _words(text, start, "punctuated_word", speaker=who)
]
_AMAZON_ITEMS = [list(_amazon_items(HELLO, 1.5)), list(_amazon_items(REPLY, 4))]

# name: (format, speakers, content)
SAMPLES = {
    "teams": (
        "vtt",
        _NAMED,
        "WEBVTT\n\nNOTE a comment\nof two lines\n\nSTYLE\n::cue { color: red }\n\n"
        "1f0c/1-0\n00:00:01.500 --> 00:00:03.000\n<v Ann Lee>Crème for\n"
        "the <i>café</i>, please.</v>\n\n"
        "1f0c/2-0\n00:00:04.000 --> 00:00:05.000 align:start\n<v.loud Bo>It&#8217;s on its way.\n",
    ),
    "zoom": (
        "vtt",
        _NAMED,
        f"WEBVTT\n\n1\n00:00:01.500 --> 00:00:03.000\nAnn Lee: {HELLO}\n\n"
        f"2\n00:00:04.000 --> 00:00:05.000\nBo: {REPLY}\n",
    ),
    "whisper-vtt": (
        "vtt",
        _DIARIZED,
        f"WEBVTT\n\n00:01.500 --> 00:03.000\n[SPEAKER_00]: {HELLO}\n\n"
        f"00:04.000 --> 00:05.000\n[SPEAKER_01]: {REPLY}\n",
    ),
    "srt": (
        "srt",
        _NAMED,
        f"1\n00:00:01,5 --> 00:00:03,000 X1:40\nAnn Lee:\n{{\\an8}}{HELLO}\n\n"
        f'2\n00:00:04-->00:00:05.00\n<font color="red">Bo: {REPLY}</font>',
    ),
    "whisperx": (
        "whisperx",
        _DIARIZED,
        _json({"segments": _segments(*_DIARIZED), "word_segments": []}),
    ),
    "openai-diarized": ("whisper", _LETTERS, _json({"text": "", "segments": _segments(*_LETTERS)})),
    "voxtral": (
        "whisper",
        _NUMBERED,
        _json({"segments": _segments(*_NUMBERED, speaker="speaker_id")}),
    ),
    "whisper-cpp": (
        "whisper-cpp",
        _NUMBERED,
        _json(
            {
                "transcription": [
                    {"offsets": {"from": 1500, "to": 3000}, "text": HELLO, "speaker": "0"},
                    {"timestamps": {"from": "00:00:04,000"}, "text": REPLY, "speaker": "1"},
                ]
            }
        ).replace("its way", "its\tway"),
    ),
    "deepgram-utterances": (
        "deepgram",
        _NUMBERED,
        _json({"results": {"utterances": _segments(0, 1, "transcript")}}),
    ),
    "deepgram-mixed-utterance": (
        "deepgram",
        _NUMBERED,
        _json(
            {
                "results": {
                    "utterances": [
                        {"transcript": f"{HELLO} {REPLY}", "speaker": 0, "words": _DEEPGRAM_WORDS}
                    ]
                }
            }
        ),
    ),
    "deepgram-paragraphs": (
        "deepgram",
        _NUMBERED,
        _json(
            {
                "results": {
                    "channels": [
                        {
                            "alternatives": [
                                {
                                    "paragraphs": {
                                        "paragraphs": [
                                            {"speaker": n, "sentences": [sentence]}
                                            for n, sentence in enumerate(_segments(None, None))
                                        ]
                                    }
                                }
                            ]
                        }
                    ]
                }
            }
        ),
    ),
    "deepgram-words": (
        "deepgram",
        _NUMBERED,
        _json({"results": {"channels": [{"alternatives": [{"words": _DEEPGRAM_WORDS}]}]}}),
    ),
    "assemblyai": (
        "assemblyai",
        _LETTERS,
        _json({"audio_duration": 5, "utterances": _segments(*_LETTERS, scale=1000)}),
    ),
    "assemblyai-words": (
        "assemblyai",
        _LETTERS,
        _json(
            {
                "audio_duration": 5,
                "utterances": None,
                "words": _words(HELLO, 1.5, "text", 1000, speaker="A")
                + _words(REPLY, 4, "text", 1000, speaker="B"),
            }
        ),
    ),
    "amazon-old": (
        "aws-transcribe",
        ("spk_0", "spk_1"),
        _json(
            {
                "results": {
                    "items": [item for items in _AMAZON_ITEMS for item in items],
                    "speaker_labels": {
                        "segments": [
                            {"speaker_label": f"spk_{n}", "items": items}
                            for n, items in enumerate(_AMAZON_ITEMS)
                        ]
                    },
                }
            }
        ),
    ),
    "amazon-new": (
        "aws-transcribe",
        ("spk_0", "spk_1"),
        _json(
            {
                "results": {
                    "items": [
                        *_amazon_items(HELLO, 1.5, speaker_label="spk_0"),
                        *_amazon_items(REPLY, 4, speaker_label="spk_1"),
                    ]
                }
            }
        ),
    ),
    "amazon-channels": (
        "aws-transcribe",
        ("ch_0", "ch_1"),
        _json(
            {
                "results": {
                    "items": [item for items in _AMAZON_ITEMS for item in items],
                    "channel_labels": {
                        "channels": [
                            {"channel_label": f"ch_{n}", "items": items}
                            for n, items in enumerate(_AMAZON_ITEMS)
                        ]
                    },
                }
            }
        ),
    ),
    "elevenlabs": (
        "elevenlabs",
        _NUMBERED,
        _json(
            {
                "words": [
                    *_scribe_words(HELLO, 1.5, "speaker_0"),
                    *_scribe_words(REPLY, 4, "speaker_1"),
                ]
            }
        ),
    ),
    "limitless": (
        "limitless",
        _NAMED,
        _json(
            {
                "data": {
                    "lifelogs": [
                        {
                            "id": "x1",
                            "startTime": "2026-06-05T09:00:00+08:00",
                            "markdown": "# Coffee",
                            "contents": [
                                {
                                    "type": "heading1",
                                    "content": "Coffee",
                                    "children": [
                                        {
                                            "type": "blockquote",
                                            "content": HELLO,
                                            "speakerName": "Ann Lee",
                                            "speakerIdentifier": "user",
                                            "startTime": "2026-06-05T09:00:01+08:00",
                                            "startOffsetMs": 1500,
                                        }
                                    ],
                                },
                                {
                                    "type": "blockquote",
                                    "content": REPLY,
                                    "speakerName": "Bo",
                                    "startTime": "2026-06-05T01:00:04Z",
                                },
                            ],
                        }
                    ]
                }
            }
        ),
    ),
    "omi": (
        "omi",
        _DIARIZED,
        _json(
            {
                "id": "c1",
                "started_at": "2026-06-05T01:00:00Z",
                "transcript_segments": _segments(*_DIARIZED),
            }
        ),
    ),
    "omi-live": (
        "omi",
        _NUMBERED,
        _json({"session_id": "u", "segments": _segments(0, 1, speaker="speakerId")}),
    ),
    "otter": (
        "text",
        ("Ann Lee", "Speaker_2"),
        f"Ann Lee  0:01.5  \n{HELLO}\n\nSpeaker 2  0:04  \nIt’s on\nits way.\n\n"
        "Transcribed by https://otter.ai\n",
    ),
    "bold-names": (
        "text",
        _NAMED,
        f"Episode 6\n\n0:00:01.5 **Ann Lee** {HELLO}\n\n0:00:04 **Bo** {REPLY}\n\n(Music)\n",
    ),
    "bracket-times": (
        "text",
        _NAMED,
        f"[00:01.500 --> 00:03.000] Ann Lee: {HELLO}\n[00:04] Bo: {REPLY}\n",
    ),
    "name-then-time": ("text", _NAMED, f"Ann Lee (00:01.5): {HELLO}\nBo [00:04]:\n{REPLY}\n"),
    "csv": (
        "csv",
        _NAMED,
        f'N, In, Out, Speaker, Text\n1,"1.5","3.0",Ann Lee,"Crème for\nthe café, please."\n'
        f'2,"4.0","5.0",Bo,"{REPLY}"\n',
    ),
    "csv-european": (
        "csv",
        _NAMED,
        f"sep=;\nMinutes of Friday;;;\n;;;\n START ;End;SPEAKER;Text\n"
        f"1,5;3,0;Ann Lee;{HELLO}\n;;;\n"
        f"4;5;Bo;{REPLY}\n",
    ),
    "csv-clock": (
        "csv",
        _NAMED,
        f"begin,end,participant,utterance\n00:00:01.500,00:00:03.000,Ann Lee,{HELLO}\n"
        f"00:00:04.000,00:00:05.000,Bo,{REPLY}\n",
    ),
    "tsv-milliseconds": (
        "csv",
        _NUMBERED,
        f"start\tend\tspeaker\ttext\n1500\t3000\t0\t{HELLO}\n4000\t5000\t1\t{REPLY}\n",
    ),
    "sbv": (
        "sbv",
        _NAMED,
        f"0:00:01.500,0:00:03.000\nAnn Lee: {HELLO}\n\n0:00:04.000,0:00:05.000\nBo: {REPLY}\n",
    ),
    "bare-seconds": (
        "vtt",
        _NAMED,
        f"WEBVTT\n\n1.500 --> 3.000\n<v Ann Lee>{HELLO}\n\n4.000 --> 1:05.000\n<v Bo>{REPLY}\n",
    ),
    "json3": (
        "youtube-json3",
        (None, None),
        _json(
            {
                "events": [
                    {"tStartMs": 0},
                    {"tStartMs": 1500, "segs": [{"utf8": HELLO[:5]}, {"utf8": HELLO[5:]}]},
                    {"tStartMs": 4000, "segs": [{"utf8": REPLY}]},
                ]
            }
        ),
    ),
    "ttml": (
        "ttml",
        _NAMED,
        '<tt xmlns="http://www.w3.org/ns/ttml" ttp:tickRate="10">\n<head><ttm:agent xml:id="a">'
        '<ttm:name>Ann Lee</ttm:name></ttm:agent></head>\n<body><div begin="1s">\n'
        f'<p begin="5t" ttm:agent="a">{HELLO}</p>\n'
        '<p begin="00:00:03.000" ttm:agent="Bo"><span>It’s on</span><br/>its way.</p>\n'
        "</div></body></tt>",
    ),
    "podcast-json": (
        "podcast-json",
        _NAMED,
        _json(
            {
                "segments": [
                    {"speaker": "Ann Lee", "startTime": 1.5, "endTime": 2, "body": HELLO[:5]},
                    {"startTime": 2, "body": HELLO[5:]},
                    {"speaker": "Bo", "startTime": 4, "body": REPLY},
                ]
            }
        ),
    ),
    "podcast-html": (
        "podcast-html",
        _NAMED,
        f"<p>Show notes</p>\n<cite>Ann Lee:</cite>\n<time>0:01.5</time>\n<p>{HELLO}</p>\n"
        "<cite>Bo:</cite><time>0:04</time><p>It&rsquo;s <i>on</i> its way.</p>",
    ),
    "google": (
        "google-cloud",
        ("speaker_1", "speaker_2"),
        _json(
            {
                "results": [
                    {"alternatives": [{"transcript": HELLO, "words": _google_words(HELLO, 1.5)}]},
                    {
                        "alternatives": [
                            {
                                "words": _google_words(HELLO, 1.5, speakerTag=1)
                                + _google_words(REPLY, 4, speakerTag=2)
                            }
                        ]
                    },
                ]
            }
        ),
    ),
    "azure": (
        "azure-speech",
        _NUMBERED,
        _json(
            {
                "recognizedPhrases": [
                    {
                        "channel": 0,
                        "speaker": who,
                        "offsetInTicks": start * 1e7,
                        "nBest": [{"display": text}],
                    }
                    for text, start, who in [(REPLY, 4, 1), (HELLO, 1.5, 0)]
                ]
            }
        ),
    ),
    "speechmatics": (
        "speechmatics",
        ("S1", None),
        _json(
            {
                "results": [
                    item | {"alternatives": [item["alternatives"][0] | {"speaker": who}]}
                    for items, who in zip(_AMAZON_ITEMS, ("S1", "UU"), strict=True)
                    for item in items
                ]
            }
        ),
    ),
    "vosk": (
        "vosk",
        (None, None),
        _json(
            [
                {"result": _words(HELLO, 1.5), "text": HELLO},
                {"text": ""},
                {"result": _words(REPLY, 4), "text": REPLY},
            ]
        ),
    ),
    "elevenlabs-camel-case": (
        "elevenlabs",
        _NAMED,
        _json(
            {
                "speakerNames": {"speaker_0": "Ann Lee", "speaker_1": "Bo"},
                "words": [
                    *_scribe_words(HELLO, 1.5, "speaker_0"),
                    *_scribe_words(REPLY, 4, "speaker_1"),
                ],
            }
        ).replace("speaker_id", "speakerId"),
    ),
    "assemblyai-channels": (
        "assemblyai",
        ("1A", "2A"),
        _json({"audio_url": "u", "utterances": _segments("1A", "2A", scale=1000)}),
    ),
    "omi-names": (
        "omi",
        _NAMED,
        _json({"transcript_segments": _segments(*_NAMED, speaker="speaker_name")}),
    ),
    "csv-frames": (
        "csv",
        _NAMED,
        f'Speaker Name,Start Time,End Time,Text\nAnn Lee,00:00:01:15,00:00:03:29,"{HELLO}"\n'
        f"Bo,00:00:04:00,00:00:05:00,{REPLY}\n",
    ),
    "csv-stray-row": (
        "csv",
        (None, None),
        f'Start (s),End (s),Segment\n1.5,3,"{HELLO}"\n4,5,{REPLY}\nTitle:,,Tea\n',
    ),
    "native": (
        "jsonl",
        ("a", "b"),
        json.dumps(
            {"id": "r", "started_at": "2026-06-05T01:00Z", "lines": _segments("a", "b")},
            ensure_ascii=False,
        )
        + "\n",
    ),
}


def _node(parent, role, text, time, **message):
    content = {"parts": [text]} if role != "tool" else {"result": text}
    fields = {"author": {"role": role}, "content": content, "create_time": time, **message}
    return {"parent": parent, "message": fields}


CHATGPT = [
    {
        "id": "newer",
        "update_time": 20,
        "current_node": "answer",
        "mapping": {
            "answer": _node("result", "assistant", "Sunny【6†source】.", 6),
            "abandoned": _node("system", "user", "Wether?", 1),
            "root": {"parent": None, "message": None},
            "system": _node("root", "system", "", None),
            "question": _node("system", "user", "Weather?", 2),
            "call": _node("question", "assistant", "search()", 3, recipient="browser"),
            "result": _node("call", "tool", "21 degrees", 4),
        },
    },
    {"id": "older", "update_time": 10, "mapping": {"only": _node(None, "user", "Hi", 1)}},
]
MESSAGES = [{"role": "user", "content": HELLO}, {"role": "assistant", "content": None, "x": [1]}]
