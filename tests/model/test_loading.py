import json
import shutil

from support import fails


def test_a_damaged_or_newer_model_is_refused(tmp_path, model, unseen):
    def edit(**changes):
        return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    for name, damage, cause in [
        ("learned.table.rows.npy", lambda path: path.unlink(), "learned.table.rows.npy: missing"),
        (
            "learned.table.keys.npy",
            lambda path: path.write_bytes(path.read_bytes()[:-8]),
            "learned.table.keys.npy: cut short",
        ),
        ("_manifest.json", edit(format_version=99), "version 99"),
        ("_manifest.json", edit(settings={}), "damaged"),
    ]:
        damage(shutil.copytree(model, tmp_path / "m", dirs_exist_ok=True) / name)
        assert cause in fails("evaluate", unseen, "--model", tmp_path / "m")
