"""`shapelsp regions`, and the count of sites in `check`'s summary."""

import json

MODEL = """import torch
from elsewhere import build, helper
def inner(x):
    return helper(x)
@torch.compile(fullgraph=True)
def partly(x: torch.Tensor):
    return inner(x)
@torch.compile
def whole(x: torch.Tensor):
    return x + 1
hidden = torch.compile(build())
"""


def test_each_site_has_its_options_functions_and_stops(project):
    project.write("model.py", MODEL)
    partly, whole, hidden = json.loads(project.run("regions", "--format", "json").out)
    assert [site["status"] for site in (partly, whole, hidden)] == ["partly followed", "followed", "not followed"]
    assert (partly["compiler"], partly["options"]) == ("torch.compile", {"fullgraph": "True"})
    assert {function["name"] for function in partly["functions"]} == {"partly", "inner"}
    assert [(stop["line"], "elsewhere" in stop["reason"]) for stop in partly["stops"]] == [(4, True)]
    assert [stop["line"] for stop in hidden["stops"]] == [11]


def test_the_listing_is_the_same_from_the_cache(project):
    project.write("model.py", MODEL)
    cold, warm = project.run("regions"), project.run("regions")
    assert cold == warm
    assert cold.code == 0
    assert cold.out.endswith("Found 3 compile sites: 1 followed, 1 partly followed, 1 not followed.\n")


def test_check_counts_the_sites_that_it_could_not_follow(project):
    project.write("model.py", MODEL)
    assert "Could not follow 1 of 3 compile sites; see `shapelsp regions`." in project.run("check").out


def test_advice_follows_the_version_of_torch(project):
    project.write("m.py", "import logging, torch\n@torch.compile\ndef f(x):\n    logging.info('a')\n")
    advice = {}
    for version in ("2.1", "2.7", "2.13"):
        project.configure(f'versions = {{ torch = "{version}" }}')
        (finding,) = json.loads(project.run("check", "--format", "json").out)
        advice[version] = finding["help"]
    assert advice["2.1"].endswith("`if not torch._dynamo.is_compiling():`")
    assert advice["2.7"].endswith("ignore_logger_methods`")
    assert advice["2.13"].endswith("ignore_logging_functions`")
