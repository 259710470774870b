"""`%load_ext clprof` and `%%clprof`. Nothing here imports IPython until they are used."""

from __future__ import annotations

import argparse
import ast
import contextlib
import linecache
import os
import shlex
from collections.abc import Iterator
from typing import Any, NoReturn

from ._command import Error
from ._enable import enable
from ._profile import DEFAULT_WAIT, Profile
from ._recording import TemporaryFile


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(message)


class _Magic:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        # The report names its trace, so the latest cell's is kept. Older ones go, unless the user has them.
        self.latest: Profile | None = None
        self.source: TemporaryFile | None = None

    def clprof(self, line: str, cell: str) -> object:
        """Profile the OpenCL work of this cell, and show the report.

        %%clprof [-o TRACE] [--as NAME] [--wait SECONDS] [OPTION OF 'clprof attach']...

        -o saves the trace, and --as puts the profile in a variable.
        """
        parser = _Parser(add_help=False, allow_abbrev=False)
        parser.add_argument("-o", "--output")
        parser.add_argument("--as", dest="name")
        parser.add_argument("--wait", type=float, default=DEFAULT_WAIT)
        statements, value = self.compile(cell)
        with _as_usage_error():
            arguments, flags = parser.parse_known_args(shlex.split(line))
            if arguments.name is not None and not arguments.name.isidentifier():
                raise Error(f"--as takes the name of a variable, not {arguments.name!r}")
            # The kernel's command line says nothing about the cell.
            profile = Profile(flags, arguments.wait, preferred=["--hide-command-line"]).__enter__()
        # A cell that fails or is interrupted gets its report too.
        with contextlib.ExitStack() as afterwards:
            afterwards.callback(self.show, profile, arguments)
            afterwards.push(profile)
            exec(statements, self.shell.user_global_ns, self.shell.user_ns)
            return value and eval(value, self.shell.user_global_ns, self.shell.user_ns)

    def compile(self, cell: str) -> tuple[Any, Any]:
        """The code of a cell's statements, and that of its value if it ends in an expression."""
        shell = self.shell
        # The line of the magic, and the blank ones that IPython drops, keep their numbers.
        blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")
        source = "\n" * (1 + blank_lines) + shell.transform_cell(cell)
        # With --stacks the report quotes its sites from a file. Tracebacks find the text after the file is gone.
        self.source = TemporaryFile(f"cell_{len(shell.history_manager.input_hist_raw) - 1}.py")
        self.source.path.write_text(source, encoding="utf-8")
        # clprof quotes no file that is newer than the process, as it may have changed since it was compiled.
        os.utime(self.source, (0, 0))
        name = str(self.source.path)
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        tree = shell.transform_ast(shell.compile.ast_parse(source, name))
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        return shell.compile(tree, name, "exec"), last and shell.compile(ast.Expression(last.value), name, "eval")

    def show(self, profile: Profile, arguments: argparse.Namespace) -> None:
        from IPython.display import display

        self.latest = profile
        if arguments.name:
            self.shell.user_ns[arguments.name] = profile
        display(profile)
        if arguments.output:
            profile.save(os.path.expanduser(arguments.output))


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    """IPython shows a `UsageError` as one line, without a traceback through this package."""
    from IPython.core.error import UsageError

    try:
        yield
    except (Error, ValueError) as error:
        raise UsageError(str(error)) from None


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext clprof` calls."""
    with _as_usage_error():
        enable()
    shell.register_magic_function(_Magic(shell).clprof, "cell", "clprof")
