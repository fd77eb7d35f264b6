"""The `lloe` command: its arguments, and how it ends."""

import argparse
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ._version import __version__

# The modules of the commands, which are loaded in turn until one has the command.
_HOMES = ("vectors", "studies", "asking")
_FEATURES = "the items' features: a .npy array, or a table of a label and numbers"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _dimensions(text: str) -> int | str | list[int]:
    try:
        return (
            text
            if text == "auto"
            else [int(part) for part in text.split(",")]
            if "," in text
            else int(text)
        )
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a whole number, a list such as 1,2,3 or auto"
        ) from None


def _condition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=VALUE")
    return name, value


def _add_running(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", "--random-state", type=int, help="the same seed gives the same points"
    )
    parser.add_argument(
        "-j", "--jobs", "--n-jobs", type=int, help="threads; by default all allowed"
    )


def _add_study(parser: argparse.ArgumentParser, telling: bool = False) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        help="tables of answers (text, JSON, xlsx, Parquet or .npy), or journals",
    )
    parser.add_argument(
        "--columns",
        type=lambda text: text.split(","),
        help="their names or their places from 0, with commas",
    )
    switch = argparse.BooleanOptionalAction
    parser.add_argument(
        "--header",
        action=switch,
        help="by default there is one unless the first row is all numbers",
    )
    parser.add_argument(
        "--answers",
        type=lambda text: text.split(","),
        help="the codes for the options, such as f,j",
    )
    parser.add_argument(
        "--skip-invalid",
        action="store_true",
        help="leave out answers that are none of their options",
    )
    parser.add_argument("--encoding", default="utf-8-sig", help="of text; by default UTF-8")
    parser.add_argument("--participant", metavar="COLUMN", help="who answered")
    parser.add_argument(
        "--where",
        type=_condition,
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="keep such rows; may be repeated",
    )
    if telling:  # the study knows the rest
        return
    parser.add_argument(
        "--kind",
        help=(
            "triplet, quadruplet, odd-one-out, most-central, ranking, neighbors, dissimilarity or"
            " similarity"
        ),
    )
    parser.add_argument("--n-chosen", type=int, help="of a ranking: the rest are in no order")
    parser.add_argument("--ignore-case", action=switch, help="whether Fox and fox are one item")


def _add_asking(commands: Any) -> None:
    ask = commands.add_parser("ask", help="write a study's next questions; it can make the study")
    ask.add_argument("study", help="its journal")
    ask.add_argument("-n", "--n-questions", type=int, required=True)
    ask.add_argument("-o", "--output", required=True, help="the questions, as .csv or .jsonl")
    ask.add_argument("--new-only", action="store_true", help="not those that are still open")
    _add_running(ask)
    new = ask.add_argument_group("to make a study")
    new.add_argument(
        "--items", help="a count, a .txt file of labels, or a table with a label column"
    )
    new.add_argument("-d", "--dimensions", type=int)
    new.add_argument("--kind", help="triplet, the default; odd-one-out or ranking")
    new.add_argument(
        "--n-options", type=int, help="by default 3 for odd-one-out, and 8 for ranking"
    )
    new.add_argument("--features", metavar="FILE", help=_FEATURES)
    new.add_argument("--key", help="names the judge")
    new.add_argument("--encoding", default="utf-8-sig", help="of the labels; by default UTF-8")

    tell = commands.add_parser("tell", help="store the answers to a study's questions")
    tell.add_argument("study", help="its journal")
    _add_study(tell, telling=True)
    tell.add_argument("--name", help="the participant, for rows that have none")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lloe", description="Coordinates from comparisons.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", help="embed simulated items; print the time and the error")
    demo.add_argument("-n", "--items", "--n-items", type=int, default=1_000_000)
    demo.add_argument("-d", "--dimensions", type=int, default=30)
    demo.add_argument("--data", choices=["ball", "blobs"], default="ball")
    _add_running(demo)

    embed = commands.add_parser("embed", help="embed the rows of a .npy or sparse .npz file")
    embed.add_argument("input")
    embed.add_argument("-d", "--dimensions", type=int, required=True)
    embed.add_argument("-o", "--output", required=True, help="points, as .npy or .csv")
    embed.add_argument(
        "--oracle", choices=["vectors", "matrix", "graph"], help="what the array holds"
    )
    embed.add_argument("--metric", choices=["euclidean", "cosine", "manhattan"], help="for vectors")
    embed.add_argument("--max-depth", type=float, help="for a graph")
    embed.add_argument("--method", choices=["auto", "lsoe", "lloe"], default="auto")
    embed.add_argument(
        "--refine-neighbors", action="store_true", help="end with a joint pass over near neighbours"
    )
    embed.add_argument("--features", metavar="FILE", help=_FEATURES)
    embed.add_argument("--max-comparisons", type=int)
    embed.add_argument("--journal", metavar="FILE")
    embed.add_argument("--save", metavar="FILE", help="also save the embedding")
    embed.add_argument("--placer", metavar="FILE", help="also save a placer, for `lloe place`")
    _add_running(embed)

    place = commands.add_parser(
        "place", help="place new items with a placer, or a fit with features"
    )
    place.add_argument("placer")
    place.add_argument("input", help="a .npy or sparse .npz file; or a table of features")
    place.add_argument("-o", "--output", required=True, help="points, as .npy or .csv")
    place.add_argument("-j", "--jobs", "--n-jobs", type=int, help="threads; by default all allowed")

    fit = commands.add_parser("fit", help="fit files of answers, or a study")
    _add_study(fit)
    fit.add_argument(
        "-d",
        "--dimensions",
        type=_dimensions,
        help="a number, a list or auto; by default 2, or 1 with --order",
    )
    fit.add_argument("-o", "--output", help="points, as .csv or .npy")
    fit.add_argument("--loss", default="auto", help="auto, soe, ste, tste, ckl, gnmds or logistic")
    fit.add_argument(
        "--order",
        type=lambda text: text.split(","),
        help="the items in their physical order, with commas, for difference scaling",
    )
    fit.add_argument(
        "--individual", action="store_true", help="fit each participant's weights on the axes"
    )
    fit.add_argument(
        "--participants",
        metavar="FILE",
        help="also write their agreement, status and weights, as .csv",
    )
    fit.add_argument("--features", metavar="FILE", help=_FEATURES)
    fit.add_argument("--bootstrap", type=int, default=0, metavar="N", help="refits, for intervals")
    fit.add_argument("--save", metavar="FILE", help="also save the embedding, with its report")
    fit.add_argument("--methods", action="store_true", help="also print a methods paragraph")
    fit.add_argument("--plot", metavar="FILE", help="also draw the map, as .png or .svg")
    _add_running(fit)

    compare = commands.add_parser(
        "compare", help="test whether groups of participants have one map"
    )
    _add_study(compare)
    compare.add_argument(
        "--group", default="group", metavar="COLUMN", help="of each participant's group"
    )
    compare.add_argument(
        "--groups", metavar="FILE", help="the table with that column, if not the answers'"
    )
    compare.add_argument("--permutations", type=int, default=4999, metavar="N")
    compare.add_argument(
        "-o", "--output", help="the items, from the one that differs most, as .csv"
    )

    learn = commands.add_parser("learning-curve", help="what more answers would gain")
    _add_study(learn)
    learn.add_argument("--plot", metavar="FILE", help="also draw it, as .png or .svg")
    for analysis in (compare, learn):
        analysis.add_argument("-d", "--dimensions", type=int, default=2)
        analysis.add_argument("--save", metavar="FILE", help="also save the result")
        _add_running(analysis)

    _add_asking(commands)

    score = commands.add_parser("score", help="the share of a file's answers that points keep")
    score.add_argument("points", help="a .csv or .npy file, or a saved embedding")
    _add_study(score)
    score.add_argument(
        "-o", "--output", help="each answer's probability under a saved fit, as .csv"
    )

    plot = commands.add_parser("plot", help="draw a map, a scale, the dimensions or the weights")
    plot.add_argument("points", help="a .csv or .npy file, or a saved embedding")
    plot.add_argument("-o", "--output", required=True, help="a .png or .svg file")
    plot.add_argument("--color", metavar="FILE", help="a table of label and group, or a .npy array")
    plot.add_argument("--images", metavar="FOLDER", help="pictures that are named by label")
    plot.add_argument("--axes", type=int, nargs=2, default=[0, 1], help="the two to draw, from 0")
    plot.add_argument("--no-labels", action="store_true", help="leave the items unnamed")
    instead = plot.add_mutually_exclusive_group()
    instead.add_argument("--curve", action="store_true", help="the dimension curve of a saved fit")
    instead.add_argument("--weights", action="store_true", help="the participants' weights in one")
    return parser


def _say(message: object, *_: Any, **__: Any) -> None:
    print("lloe:", " ".join(str(message).split()), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not suit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # So that a stop from outside also removes a partial output.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _say
            name = arguments.command.replace("-", "_")
            homes = (import_module(f"._cli.{one}", __package__) for one in _HOMES)
            home = next(one for one in homes if hasattr(one, name))
            getattr(home, name)(arguments)
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except (ValueError, TypeError, OSError, ImportError, MemoryError, RuntimeError) as error:
        _say(
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else error
        )
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
