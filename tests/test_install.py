import io
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALBENCH_DATA", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def serve():
    """Serves `content` on loopback, though only its first `sent` bytes if that is given."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()
            self.wfile.write(server.content[: server.sent])

    def offer(content, sent=None):
        server.content, server.sent = content, sent
        return f"http://127.0.0.1:{server.server_port}/data.zip"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield offer
        server.shutdown()


def packed(folder, kind="zip"):
    return Path(shutil.make_archive("packed", kind, folder.parent, folder.name))


def installed(home):
    return sorted(path.name for path in home.rglob("*") if path.is_file() and path.name != ".lock")


def test_a_download_is_installed_and_not_overwritten(cli, inp, serve, home):
    url = serve(packed(inp).read_bytes())
    assert cli("data get inp --url", url).status == 0
    assert installed(home) == installed(inp) and cli("check inp-4 --json").out.count('"images": 32')
    assert cli("data get inp --url", url).refuses("--replace")


def test_a_cut_or_wrong_download_leaves_nothing(cli, inp, serve, home):
    content = packed(inp).read_bytes()
    assert cli("data get inp --url", serve(content, sent=5000)).refuses("nothing was installed")
    assert cli("data get inp --url", serve(content[:5000])).refuses("damaged")
    assert cli("data get voc --url", serve(content)).refuses("MD5")
    assert cli("data get cellpose").refuses("data add cellpose")
    assert installed(home) == []


@pytest.mark.parametrize("kind", ["zip", "gztar", None])
def test_an_archive_or_folder_is_recognised(cli, openeds, home, kind):
    assert cli("data add", packed(openeds, kind) if kind else openeds).status == 0
    assert installed(home / "openeds") == installed(openeds)


def test_kvasir_comes_in_two_parts(cli, kvasir, home):
    table = (kvasir / "kvasir_fixation.csv").rename("kvasir_fixation.csv")
    assert cli("data add kvasir-gaze", packed(kvasir)).refuses("kvasir_fixation.csv")
    assert cli("data add kvasir-gaze packed.zip", table).status == 0


def test_a_damaged_copy_never_replaces_a_good_one(cli, inp, home):
    cli("data add", inp)
    archive = packed(inp, "tar")
    with tarfile.open(archive) as tar:
        between_files = tar.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:between_files])
    assert cli("data add inp --replace", archive).refuses("cut short")
    (inp / "IrisEye/3_Left_0.png").write_bytes(b"cut")
    assert cli("data add inp --replace", inp).refuses("3_Left_0.png")
    assert (
        installed(home) == installed(inp) and (home / "inp/IrisEye/3_Left_0.png").stat().st_size > 3
    )


@pytest.mark.parametrize("name", ["../../../../outside", "a\\..\\..\\outside", "C:/outside", None])
def test_no_archive_writes_outside_its_folder(cli, tmp_path, name):
    with zipfile.ZipFile("bad.zip", "w") as archive:
        archive.writestr(name or str(tmp_path / "outside"), "x")
    assert cli("data add inp bad.zip").refuses("points outside")
    assert not list(tmp_path.rglob("outside"))


def test_a_link_in_an_archive_is_not_followed(cli, tmp_path):
    with tarfile.open("bad.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/outside"), io.BytesIO())
    assert cli("data add inp bad.tar").refuses("does not hold")
    assert not list(tmp_path.rglob("outside"))
