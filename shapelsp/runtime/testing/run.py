"""The hooks of a pytest run with one of shapelsp's flags."""

import importlib.util
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from shapelsp.runtime.declared import Function
from shapelsp.runtime.switch import compiler_stance
from shapelsp.runtime.testing.items import KernelItem, Kernels
from shapelsp.runtime.verification import Verification, VerifyingSession

if TYPE_CHECKING:
    from shapelsp.runtime.testing.project import ProjectUnderTest

_LISTED = 10  # functions, without `-v`


class PytestRun:
    def __init__(self, config: pytest.Config, check: bool, require_device: bool, audit: bool, thorough: bool) -> None:
        self._config, self._check, self._audit = config, check, audit
        self._verify_kernels = check or thorough
        self._project: ProjectUnderTest | None = None
        if check or audit:
            if importlib.util.find_spec("jaxtyping") is None:
                raise pytest.UsageError("shapelsp: the runtime checks need jaxtyping; run `pip install jaxtyping`")
            from shapelsp.runtime.testing import project

            self._project = project.ProjectUnderTest(config, check, audit)
            config.add_cleanup(self._project.close)
        self._verified: list[tuple[Function, Verification]] = []
        self._results: defaultdict[str, set[str]] = defaultdict(set)  # plain text, which xdist can send
        self._outer = VerifyingSession.require_device, VerifyingSession.thorough, VerifyingSession.log
        VerifyingSession.require_device, VerifyingSession.thorough = require_device, thorough
        VerifyingSession.log = self._verified
        config.add_cleanup(self._close)

    def _close(self) -> None:
        VerifyingSession.require_device, VerifyingSession.thorough, VerifyingSession.log = self._outer

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "shapelsp_kernel: a kernel that --shapelsp collected")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        if self._verify_kernels:  # before `-k` and `-m` apply
            items += session.genitems(Kernels.from_parent(session, name="kernels", nodeid="kernels"))
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        return (yield from self._uncompiled(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        return (yield from self._uncompiled(item))

    def _uncompiled(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if not (self._project and self._project.active and "torch" in sys.modules) or isinstance(item, KernelItem):
            return (yield)
        self._results["notes"].add('torch.compile was off (stance "force_eager") in all but the kernel tests')
        with compiler_stance("force_eager"):
            return (yield)

    def pytest_runtest_logfinish(self) -> None:
        if self._project:
            self._project.watcher.forget_calls()

    def pytest_sessionfinish(self) -> None:
        results, project = self._results, self._project
        results["kernels"] |= {str(done) for _, done in self._verified}
        if project:
            audit = project.watcher.audit
            kernels = [function for function, done in self._verified if "shape" in done.checked]
            results["checked"] |= project.watcher.checked.union(*map(project.labels_of, kernels))
            results["notes"].update(project.gaps())
            results["failed"] |= project.watcher.failed
            results["compared"] |= set(map(str, audit.compared))
            results["disagreements"] |= {
                f"{project.place(span)}:{span.column}: {text}" for span, text in audit.disagreements.items()
            }
            if self._check and sys.modules["jaxtyping"].config.jaxtyping_disable:
                results["notes"].add("jaxtyping is disabled (JAXTYPING_DISABLE), and with it these checks")
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["shapelsp"] = {key: sorted(lines) for key, lines in results.items()}

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for key, lines in getattr(node, "workeroutput", {}).get("shapelsp", {}).items():
            self._results[key].update(lines)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._config.option.collectonly and (lines := list(self._summary())):
            terminalreporter.section("shapelsp")
            for line in lines:
                terminalreporter.line(line)

    def _summary(self) -> Iterator[str]:
        results = self._results
        yield from sorted(results["kernels"])
        if self._check and self._project:
            yield from self._coverage(self._project)
        if self._audit:
            compared, wrong = len(results["compared"]), len(results["disagreements"])
            yield f"audit: {compared} inferred shapes compared, {wrong} disagree"
            yield from (f"  {line}" for line in sorted(results["disagreements"], key=_by_place))
        yield from sorted(results["notes"])

    def _coverage(self, project: "ProjectUnderTest") -> Iterator[str]:
        unproven = [project.label(proof) for proof in project.proofs if proof.verdict != "proven"]
        failed = [label for label in map(project.label, project.proofs) if label in self._results["failed"]]
        neither = [label for label in unproven if label not in self._results["checked"] and label not in failed]
        yield (
            f"functions with shapes: {len(project.proofs) - len(unproven)} proven statically, "
            f"{len(unproven) - len(neither)} checked by these tests, {len(neither)} neither"
        )
        if not project.proofs:
            yield f"  no function in {project.folder} has a shape annotation; --rootdir chooses the project"
        yield from (f"  failed its check: {label}" for label in failed)
        shown = neither if self._config.option.verbose > 0 else neither[:_LISTED]
        yield from (f"  neither: {label}" for label in shown)
        if len(shown) < len(neither):
            yield f"  and {len(neither) - len(shown)} more; -v lists them"


def _by_place(line: str) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in line.split(":")]
