from pathlib import Path

import pytest

from furball.core import UserError
from furball.core.common.toml_file import read_toml


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('aircraft =\u00a0"jet"', "U+00A0 (no-break space)"),
        ('\u200baircraft = "jet"', "U+200B (zero width space)"),
        ("aircraft = \u201cjet\u201d", "U+201C (left double quotation mark)"),
        ('aircraft = "jet\u201d', "U+201D (right double quotation mark)"),
        ("kill = \u22121", "U+2212 (minus sign)"),
        ("kill \uff1d 1", "U+FF1D (fullwidth equals sign)"),
        ('map = "C:\\Users\\me\\a.toml"', "single quotes"),
    ],
)
@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_syntax_error_names_its_cause(line, cause, ending):
    path = Path("scenario.toml")
    path.write_text(f"[red]\n{line}{ending}", encoding="utf-8")

    with pytest.raises(UserError) as error:
        read_toml(path)

    assert cause in str(error.value)
