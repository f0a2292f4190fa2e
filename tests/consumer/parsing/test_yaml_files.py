"""The one reader of YAML: the spellings that stored scenarios may have, and what aliases may cost."""

import json
import time
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resource_consumer import ConfigError
from resource_consumer._parsing.yaml_files import parse_manifests, read_documents


@pytest.fixture
def as_scenario(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "f.yaml").write_bytes(text.encode(encoding))
        return read_documents(tmp_path / "f.yaml")

    return read


def as_manifests(text, encoding="utf-8"):
    return list(parse_manifests("f.yaml", text.encode(encoding)))


@pytest.fixture(params=["scenario", "manifests"])
def read(request, as_scenario):
    return as_scenario if request.param == "scenario" else as_manifests


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("%YAML 1.2\n---\na: no", {"a": "no"}),
        ('{\n\t"a":\t1,\n\t"b":[null,"\\/"]\n}', {"a": "1", "b": [None, "/"]}),
        ("[a:b, 1:30, http://x/y?q=1]", ["a:b", "1:30", "http://x/y?q=1"]),
        ("{cpu: 1,for: 2}", {"cpu": "1", "for": "2"}),
        ("{name: why? because, ? a : b}", {"name": "why? because", "a": "b"}),
        ("{name: part (1):, for: 1s}", {"name": "part (1):", "for": "1s"}),
        ("{:rate:5m: 3, name: :fire:}", {":rate:5m": "3", "name": ":fire:"}),
        ("[&cpu.high 1, &cpu.low 2, &é/1:2 3, *cpu.high, *é/1:2]", ["1", "2", "3", "1", "3"]),
        ("[&a 1, *a, &a 2, *a]", ["1", "1", "2", "2"]),
        ("a *b.c: |\n  x &y.z\nq: ['*/5 *', \"a&b.c\\n\"]", {"a *b.c": "x &y.z\n", "q": ["*/5 *", "a&b.c\n"]}),
        ("{<<: [{a: 1, b: 1}, {a: 2, c: 2}], b: 3, '<<': 4}", {"a": "1", "b": "3", "c": "2", "<<": "4"}),
        ("[~, '~', !!str null, !!null '']", [None, "~", "null", None]),
    ],
)
def test_a_scenario_is_read_as_yaml_1_2(as_scenario, text, data):
    (document,) = as_scenario(text)
    assert (document.data, document.problems) == (data, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_pair_of_escapes_is_one_character_only_between_double_quotes(read, encoding):
    text = r"""["\ud83d\udd25", "\\\ud83d\udd25", "\\ud83d", "\ud83d", '\ud83d\udd25', C:\ud800]"""
    expected = ["🔥", "\\🔥", r"\ud83d", "\N{REPLACEMENT CHARACTER}", r"\ud83d\udd25", r"C:\ud800"]
    assert read(text, encoding)[0].data == expected


TEXTS = st.text("\\\"'&*:,[]{}#ud8 \t\né🔥", max_size=8)


@given(st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS)), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_means_what_it_does_to_a_json_parser(tmp_path_factory, data, indent, ensure_ascii):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_bytes(json.dumps(data, indent=indent, ensure_ascii=ensure_ascii).encode())
    assert read_documents(path)[0].data == data


def test_an_alias_is_a_copy_whose_parts_have_the_lines_of_its_anchor(read):
    (document,) = read("a: &a\n  cpu: 1\nb: *a\n")
    assert (document.line(("b",)), document.line(("b", "cpu"))) == (3, 2)
    assert document.data["a"] == document.data["b"]
    assert document.data["a"] is not document.data["b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a: "\\ud83d\\udd25"\nb: [1\nc: 2', r"f.yaml:3: not valid YAML .* brackets"),
        ("a:\n\tb: 1", r"f.yaml:2: .* indent with spaces"),
        ("a: 1\nb: *nothing", r"f.yaml:2: .*undefined alias nothing\)"),
        ("a: \0\0b", "save it as UTF-8"),
    ],
)
def test_an_error_has_its_line_and_its_fix(read, text, message):
    with pytest.raises(ConfigError, match=message):
        read(text)


def nested(use, levels, first="{k: v}"):
    lines = [f"a{n}: &a{n} " + use.format(", ".join([f"*a{n - 1}"] * 10)) for n in range(1, levels + 1)]
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    "text",
    [
        nested("[{}]", 9),
        nested("[{}]", 6, first="[]"),
        nested("{{<<: [{}]}}", 9),
        nested("{{? [{}] : v}}", 9),
        nested("[{}]", 9).replace("\n", "\n---\n"),
        nested("[{}]", 4) + "\n---\n*a4" * 50,
        nested("[{}]", 4, first="x" * 10_000),
        nested("[{}]", 4, first="{? " + "x" * 10_000 + " : v}"),
    ],
    ids=["lists", "a million", "merge keys", "keys", "documents", "used often", "text", "text in keys"],
)
@pytest.mark.slow
def test_a_small_file_of_aliases_is_refused_before_it_is_expanded(read, text):
    started = time.process_time()
    tracemalloc.start()
    try:
        with pytest.raises(ConfigError, match=r"more than the limit .* use fewer aliases"):
            read(text)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # What comes before the excess is within the limit, and may have been built.
    assert peak < (64 if "---" in text else 2) * 2**20
    assert time.process_time() - started < 5


def test_large_manifests_may_have_more_values_than_a_small_file_expands_to():
    documents = as_manifests(f"a: &a [{'1, ' * 1000}]\nb: *a\n---\n" * 110)
    assert sum(len(document.data["b"]) for document in documents) == 110_000


def test_aliases_cannot_nest_past_the_limit(read):
    with pytest.raises(ConfigError, match="nests deeper"):
        read("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300)))
