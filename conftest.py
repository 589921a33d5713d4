import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--all", action="store_true", help="Run the slow tests too, and let none skip for want of a package."
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def _refuse_skip(config, report):
    if report.skipped and config.getoption("--all") and "BT_STRETCH_TEST_DATA" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"nothing may skip under --all: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip(item.config, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip(collector.config, (yield))
