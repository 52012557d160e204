import pytest

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings import preset


def load(folder, text):
    (folder / "mine.toml").write_text(text)
    return preset.load(str(folder / "mine.toml"))


def test_a_preset_changes_adds_and_drops_models_of_the_one_it_extends(tmp_path):
    models = load(
        tmp_path,
        'extends = "baselines"\n[models]\nglobal_mean = false\nuser_mean.by = "item"\n'
        'item_mean = { kind = "mf" }\nfm = { rank = 4 }',
    ).models
    assert {name: (spec.kind, spec.settings) for name, spec in models.items()} == {
        "user_mean": ("mean", {"by": "item"}),
        "item_mean": ("mf", {}),
        "group_mean": ("mean", {"by": "group"}),
        "fm": ("fm", {"rank": 4}),
    }


@pytest.mark.parametrize("name", [path.stem for path in preset.BUILT_IN.glob("*.toml")])
def test_a_written_preset_reads_back_the_same(tmp_path, name):
    original = preset.load(name)
    again = load(tmp_path, preset.dumps(original, tmp_path))
    unwritten = {"name": True, "models": {"__all__": {"found_in"}}}
    assert again.model_dump(exclude=unwritten) == original.model_dump(exclude=unwritten)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[models", "not valid TOML"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "speedy"', "No preset 'speedy'"),
        ("fodls = 3\nmodels.mf = {}", "fodls: no such setting"),
        ("folds = 1\nmodels.mf = {}", "folds: .* greater than or equal to 2"),
        ('models.Final = { kind = "mf" }', "'Final' is taken"),
        ('models."../x" = { kind = "mf" }', "should match pattern"),
        ('models.mf = {}\nblend.members = ["fm"]', "names 'fm'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, text)
