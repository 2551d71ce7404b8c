from common.messages import Counts
from common.storage import Folder
from deploy.run.replay_archive import ReplayArchive
from replay.server import ReplayServer
from tests.helpers import TINY, make_config, train, wire


def restored(system, run):
    server = ReplayServer(system.config, system.spec, 9, Counts())
    ReplayArchive(run, 2).restore(server.restore)
    return server.store


def test_saves_write_only_what_is_new_and_drop_what_replay_has(tmp_path, monkeypatch):
    monkeypatch.setattr("replay.snapshots.PAGE_BYTES", 10_000)
    run, system = Folder.at(tmp_path), wire(make_config(**TINY))
    archive, written = ReplayArchive(run, 1), {}
    for updates in (20, 60, 280, 300, 900):  # the last turns replay over between two saves
        train(system, updates)
        archive.save(system.replay.export)
        assert restored(system, run).frames == system.replay.store.frames
        pages = {page: page.stat().st_ino for page in tmp_path.glob("replay/*.msgpack")}
        assert all(written.setdefault(page, inode) == inode for page, inode in pages.items())
    assert 5 < len(pages) < 15 < len(written)

    sorted(pages)[3].write_bytes(b"damaged")
    assert 0 < len(restored(system, run)) < len(system.replay.store) / 2
