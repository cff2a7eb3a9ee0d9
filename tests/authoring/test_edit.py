import codecs
import os
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.authoring.edit import Addition, add_entries, editing, literal
from seisin_linux.base.errors import Refusal

ADD = Addition("web", "writes", ("new.txt",), "why")
NEW = '"new.txt",  # why'
OTHER = '\n# about api\n[roles.api]\nwrites = ["api"]\n'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "seisin.toml"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('writes = ["a", "b"]  # ours\n', f'writes = [\n  "a",\n  "b",\n  {NEW}\n]  # ours\n'),
        ('writes = "a"\n', f'writes = [\n  "a",\n  {NEW}\n]\n'),
        ("writes = []\n", f"writes = [\n  {NEW}\n]\n"),
        ('env = ["X"]\n', f'writes = [\n  {NEW}\n]\nenv = ["X"]\n'),
        ("", f"writes = [\n  {NEW}\n]\n"),
        ('writes = [\n\t"a" # "1" ]\n  ]\n', f'writes = [\n\t"a", # "1" ]\n\t{NEW}\n  ]\n'),
        ('writes = ["a",\n   "b"]\n', f'writes = ["a",\n   "b",\n   {NEW}\n]\n'),
        ("writes = [\n  # none yet\n]\n", f"writes = [\n  # none yet\n  {NEW}\n]\n"),
        ('writes = ["new.txt"]\n', 'writes = ["new.txt"]\n'),
    ],
)
def test_only_the_list_changes(file, before, after):
    file.write_text(f"# top\n[roles.web] # header\n{before}{OTHER}")
    add_entries(str(file), [ADD])
    assert file.read_text() == f"# top\n[roles.web] # header\n{after}{OTHER}"


@pytest.mark.parametrize(
    "text",
    [
        '[roles]\nweb = { writes = ["a"] }\napi = { writes = ["api"] }\n',
        '[roles]\nweb = { env = ["X"] }\napi = { writes = ["api"] }\n',
        'roles.web.env = ["X"]\nroles.api.writes = ["api"]\n',
        '[roles]\nweb.writes = ["a"]\napi.writes = ["api"]\nweb.env = ["X"]\n',
        '[roles.api]\nwrites = ["api"]\n[network]\nallow = []\n[roles."web"]\nwrites = ["a"]',
        '[roles.api]\nwrites = ["api"]\n[roles.web]',
        '[roles.api]\nwrites = ["api"]',
    ],
)
def test_any_layout_gets_the_entry_in_the_right_role(file, text):
    file.write_text(text)
    add_entries(str(file), [ADD])
    roles = tomllib.loads(file.read_text())["roles"]
    assert roles["web"]["writes"][-1] == "new.txt"
    assert roles["api"] == {"writes": ["api"]}
    assert "# why" in file.read_text()


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_the_encoding_and_each_line_end_are_kept(file, bom, encoding):
    file.write_bytes(bom + '# é\n[roles.web]\r\nwrites = ["a"]\r\n# end\n'.encode(encoding))
    add_entries(str(file), [ADD])
    expected = f'# é\n[roles.web]\r\nwrites = [\r\n  "a",\r\n  {NEW}\r\n]\r\n# end\n'
    assert file.read_bytes() == bom + expected.encode(encoding)


def test_a_symlinked_policy_stays_a_link_and_keeps_its_mode(file, tmp_path):
    real = tmp_path / "elsewhere/policy.toml"
    real.parent.mkdir()
    real.write_text("[roles.web]\n")
    real.chmod(0o640)
    file.symlink_to(real)
    assert add_entries(str(file), [ADD]).root == str(tmp_path)
    assert file.is_symlink() and NEW in real.read_text()
    assert real.stat().st_mode & 0o7777 == 0o640
    assert os.listdir(real.parent) == ["policy.toml"]


def test_a_comment_cannot_add_keys(file):
    file.write_text("[roles.web]\n")
    add_entries(str(file), [ADD._replace(comment='x\n"**",\r]\ncommit = true\x1b')])
    assert tomllib.loads(file.read_text()) == {"roles": {"web": {"writes": ["new.txt"]}}}


def test_one_bad_addition_stops_them_all(file):
    file.write_text("[roles.web]\n")
    with pytest.raises(Refusal):
        add_entries(str(file), [ADD, ADD._replace(values=("/etc",))])
    assert file.read_text() == "[roles.web]\n"


def test_an_editors_save_in_the_meantime_is_not_overwritten(file):
    file.write_text("[roles.web]\n")
    with pytest.raises(Refusal, match="just changed"), editing(str(file)) as draft:
        draft.add(ADD)
        file.write_text("[roles.web] # mine\n")
        draft.save()
    assert file.read_text() == "[roles.web] # mine\n"
    assert os.listdir(file.parent) == ["seisin.toml"]


@given(st.text())
def test_any_text_is_written_as_one_double_quoted_line(text):
    source = literal(text)
    assert source.isprintable() and source[0] == '"'
    assert tomllib.loads(f"x = {source}") == {"x": text}
