import errno
import gzip
import io
import os
import stat
import struct
import sys
from compression import zstd
from pathlib import Path

import pytest

from arhide import InputError
from arhide.io.output import OutputBatch, check_outputs, write_output

ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["anonymous", "named"])
def staging(request, monkeypatch):
    """Run with each kind of staging file, since only some systems have O_TMPFILE."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def create_file(name, mode=0o644):
    path = Path(name)
    path.write_bytes(b"old")
    path.chmod(mode)
    return path


def read_tree():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def set_acl(path, attribute):
    """Grant read access to user 12345 and none to the group, in the kernel's binary format."""
    entries = [(0x01, 6, -1), (0x02, 4, 12345), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, acl)
    except OSError, AttributeError:
        pytest.skip("the file system has no POSIX ACLs")
    return acl


def deny_permission(*_):
    raise PermissionError(errno.EPERM, "Operation not permitted")


class ShortWriter(io.RawIOBase):
    """An unbuffered standard output that accepts three bytes a call, up to `capacity`."""

    def __init__(self, capacity):
        self.content, self.capacity = b"", capacity

    def writable(self):
        return True

    def write(self, data):
        if len(self.content) >= self.capacity:
            raise OSError(errno.EFBIG, "File too large")
        self.content += bytes(data[:3])
        return len(data[:3])


def test_short_writes_are_continued(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw := ShortWriter(100)))
    write_output("-", [b"0123456789", b"", b"ab"])
    assert raw.content == b"0123456789ab"


def test_failed_standard_output_leaves_other_outputs_intact(monkeypatch, staging):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(ShortWriter(6)))
    create_file("report")
    with pytest.raises(InputError, match=r"standard output.*incomplete"), OutputBatch() as batch:
        batch.add_file("report", [b"new"])
        batch.add_file("-", [b"0123456789"])
    assert read_tree() == {"report": b"old"}


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, MemoryError, InputError])
def test_failed_staging_publishes_nothing(capsysbinary, staging, error_type):
    def generate_chunks():
        yield b"new" * 100_000
        raise error_type("failure")

    create_file("report")
    create_file("release")
    with pytest.raises(error_type), OutputBatch() as batch:
        batch.add_file("-", [b"new"])
        batch.add_file("report", [b"new"])
        write_output(batch.add_directory("partitions") / "0.csv", [b"new"])
        batch.add_file("release", generate_chunks())
    assert read_tree() == {"report": b"old", "release": b"old"}
    assert capsysbinary.readouterr().out == b""


@pytest.mark.parametrize("directory_exists", [False, True])
def test_failed_rename_rolls_back_earlier_outputs(staging, directory_exists):
    create_file("report")
    if directory_exists:
        os.mkdir("partitions")
    expected = read_tree() | {"release": False}
    with pytest.raises(InputError, match="release: cannot write"), OutputBatch() as batch:
        for name in ("report", "log"):
            batch.add_file(name, [b"new"])
        write_output(batch.add_directory("partitions") / "0.csv", [b"new"])
        batch.add_file("release", [b"new"])
        os.mkdir("release")
    assert read_tree() == expected


def test_batch_publishes_files_and_directory(staging):
    create_file("report")
    with OutputBatch() as batch:
        batch.add_file("report", [b"ne", b"w"])
        write_output(batch.add_directory("partitions") / "0.csv", [b"rows"])
        assert Path("report").read_bytes() == b"old" and not os.path.exists("partitions")
    assert read_tree() == {"report": b"new", "partitions": False, "partitions/0.csv": b"rows"}


def test_existing_directory_is_filled_and_not_replaced():
    inode = os.stat(".").st_ino
    with OutputBatch() as batch:
        (subdirectory := batch.add_directory(".") / "year=2026").mkdir()
        write_output(subdirectory / "0.csv", [b"rows"])
    assert read_tree() == {"year=2026": False, "year=2026/0.csv": b"rows"}
    assert os.stat(os.getcwd()).st_ino == inode


@pytest.mark.parametrize("path", [".", "file"])
def test_add_directory_rejects_existing_content(path):
    create_file("file")
    with pytest.raises(InputError, match="already exists"), OutputBatch() as batch:
        batch.add_directory(path)


@pytest.mark.parametrize("old_mode, private", [(0o666, True), (0o600, False)])
def test_private_output_has_mode_600(staging, old_mode, private):
    path = create_file("out", old_mode)
    write_output(path, [b"new"], private=private)
    assert (read_tree(), get_mode(path)) == ({"out": b"new"}, 0o600)


def test_replaced_file_keeps_owner_group_and_mode(staging):
    is_root = os.geteuid() == 0
    groups = {12345} if is_root else set(os.getgroups()) - {os.getegid()}
    owner, group = 12345 if is_root else os.geteuid(), min(groups, default=os.getegid())
    os.chown(path := create_file("out", 0o660), owner, group)
    write_output(path, [b"new"])
    assert (path.stat().st_uid, path.stat().st_gid, get_mode(path)) == (owner, group, 0o660)


@pytest.mark.parametrize("old_mode, expected", [(0o664, 0o644), (0o604, 0o600)])
def test_change_of_group_does_not_widen_access(monkeypatch, old_mode, expected):
    path = create_file("out", old_mode)
    monkeypatch.setattr(os, "fchown", deny_permission)
    write_output(path, [b"new"])
    assert get_mode(path) == expected


def test_replaced_file_keeps_acl(staging):
    acl = set_acl(path := create_file("out"), ACCESS_ACL)
    write_output(path, [b"new"])
    assert os.getxattr(path, ACCESS_ACL) == acl


def test_replaced_file_does_not_inherit_default_acl(staging):
    path = create_file("out", 0o640)
    set_acl(".", DEFAULT_ACL)
    write_output(path, [b"new"])
    assert ACCESS_ACL not in os.listxattr(path) and get_mode(path) == 0o640


def test_content_is_synced_before_rename(staging, monkeypatch):
    path, calls = create_file("out"), []
    monkeypatch.setattr(
        os, "fsync", lambda file: calls.append((os.fstat(file).st_size, path.read_bytes()))
    )
    write_output(path, [b"newer"])
    assert calls == [(5, b"old")]


def test_error_cites_display_name():
    with pytest.raises(InputError, match=r"^release/0\.csv: cannot write it"):
        write_output("missing/0.csv", [b"new"], display_name="release/0.csv")


def test_symlink_is_followed():
    Path("link").symlink_to(target := create_file("out"))
    write_output("link", [b"new"])
    assert Path("link").is_symlink() and target.read_bytes() == b"new"


def test_named_pipe_is_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output("pipe", [b"new"])
        assert reader.read() == b"new"


@pytest.mark.parametrize("name", ["out.gz", "R.CSV.GZ"])
def test_gzip_output_has_no_name_or_time(name):
    write_output(name, [b"ne", b"w"])
    content = Path(name).read_bytes()
    assert (gzip.decompress(content), content[3:8]) == (b"new", bytes(5))


@pytest.mark.parametrize("name", ["out.zst", "R.CSV.ZST"])
def test_zstd_output_is_compressed(name):
    write_output(name, [b"ne", b"w"])
    assert zstd.decompress(Path(name).read_bytes()) == b"new"


@pytest.mark.parametrize(
    "outputs, message",
    [
        (["./in"], "also an input"),
        (["symlink"], "also an input"),
        (["hardlink"], "also an input"),
        (["directory/nested/0.csv"], "also an input"),
        (["1.csv"], "also an input"),
        (["out", "./out"], "also another output"),
        (["-", "-"], "only one argument"),
        (["."], "is a directory"),
        (["missing/out"], "parent directory does not exist"),
        (["out.csv.XZ"], "does not write .xz"),
        (["out.tar.gz"], "does not write .tar"),
    ],
)
def test_check_outputs_rejects_conflicts(outputs, message):
    os.link(create_file("in"), "hardlink")
    os.symlink("in", "symlink")
    os.makedirs("directory/nested")
    create_file("directory/nested/0.csv")
    create_file("1.csv")
    with pytest.raises(InputError, match=message):
        check_outputs(outputs, ["in", "directory", "*.csv"])
