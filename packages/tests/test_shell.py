"""psigw.sh, with the package that holds it on the PATH."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="psigw.sh needs named pipes")


def bash(script: str) -> list[str]:
    return ["bash", "-euc", f"source psigw.sh; {script}"]


def test_the_commands_find_the_gateway() -> None:
    script = """psigw_start
        psigw send "$PSIGW_URL" --from PAYROLL --operation PERSON_SYNC.v1
        psigw verify --operation PERSON_SYNC --count 1"""

    assert "ok: 1 matched" in subprocess.check_output(bash(script), text=True)


def test_a_failed_start_says_why() -> None:
    result = subprocess.run(bash("psigw_start --config missing.toml"), check=False, capture_output=True, text=True)

    assert result.returncode == 1
    assert "missing.toml" in result.stderr


@pytest.mark.parametrize("ending", ["kill -s KILL $$", "psigw_stop; read -r"])
def test_the_gateway_ends(ending: str) -> None:
    script = f'psigw_start; echo "$PSIGW_ADMIN"; {ending}'
    with subprocess.Popen(bash(script), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        admin = run.stdout.readline().strip()
        assert admin.startswith("http://")

        # A gateway that lived on would say after a minute that this holds.
        verify = ["psigw", "verify", "--admin", admin, "--no-refusals", "--within", "1m"]
        assert subprocess.call(verify) == 1
