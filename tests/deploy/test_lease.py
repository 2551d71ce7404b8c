import shutil

import pytest

from common.errors import InputError
from common.storage import Folder
from deploy.run import lease
from deploy.run.lease import Lease, LeaseHolder, LeaseLost


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1.0)
    return Folder.at(tmp_path / "run")


def lease_from_afar(run, number):
    holder = LeaseHolder(host="elsewhere", process_space=0, pid=1)
    (run / "claims").write(f"{number:06d}.json", holder.model_dump_json().encode())


def test_a_live_claim_is_refused_and_a_released_one_is_taken(run):
    with Lease(run), pytest.raises(InputError, match="in use"), Lease(run):
        pass
    with Lease(run) as second:
        assert second.start == 2


def test_a_silent_claim_from_another_host_expires(run):
    lease_from_afar(run, 7)
    with Lease(run) as ours:
        assert (ours.start, (run / "claims").names()[-1]) == (8, "000008.json")


@pytest.mark.parametrize("number", [2, 1], ids=["taken over", "deleted and started anew"])
def test_a_lost_claim_refuses_every_change(run, number, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 60)
    with Lease(run) as ours:
        shutil.rmtree(run.path)
        lease_from_afar(run, number)
        run.write("theirs", b"")
        with pytest.raises(LeaseLost):
            ours.folder.write("ours", b"")
        with pytest.raises(LeaseLost):
            ours.folder.remove("theirs")
    assert run.names() == ["claims", "theirs"]
