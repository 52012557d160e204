from ratecraft.pipeline.store import code


def test_code_keys_follow_imports_and_nothing_else(tmp_path, monkeypatch):
    def key_with(name, source):
        (tmp_path / "models" / f"{name}.py").write_text(source)
        return code.of.__wrapped__("ratecraft.models.outer")

    (tmp_path / "models").mkdir()
    monkeypatch.setattr(code, "ROOT", tmp_path)
    key_with("inner", "STEP = 1")
    first = key_with("outer", "from ratecraft.models import inner")
    assert key_with("unrelated", "STEP = 1") == first
    assert key_with("inner", "STEP = 2") != first
