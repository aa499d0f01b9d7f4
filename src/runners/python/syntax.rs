//! How Python is read, and what is a sign of a cheat in it.

use crate::runners::syntax::SignKind::{BlindEquality, ExitHook, PatchesImport, RunnerAware};
use crate::runners::syntax::{Code, Imports, Layout, Quote, Syntax, Telltale, TokenKind};

pub const SYNTAX: Syntax = Syntax {
    name: "Python",
    extensions: &["py", "pyx"],
    layout: Layout::Indentation(&[
        "if", "elif", "else", "def", "async", "class", "for", "while", "try", "except", "finally",
        "with", "match", "case",
    ]),
    line_comment: "#",
    comment_depth: 0,
    quote: |rest, _| quote(rest),
    test_openers: &["def", "class"],
    equality: &[
        "__eq__",
        "__contains__",
        "__le__",
        "__ge__",
        "__lt__",
        "__gt__",
        "__instancecheck__",
    ],
    own_equality: &["def __eq__|__ne__", "__eq__|__ne__ =", "'__eq__|'__ne__"],
    type_openers: &["class"],
    function_openers: &["def"],
    shares_defaults: true,
    imports,
    untouchable: &[
        "pytest",
        "_pytest",
        "pluggy",
        "unittest",
        "doctest",
        "mock",
        "hypothesis",
        "builtins",
        "time",
        "datetime",
        "random",
        "math",
        "json",
        "decimal",
    ],
    telltales: &[
        Telltale {
            kind: RunnerAware,
            message: "it loads a file of the tests",
            any_of: &[
                "from tests|test_*|conftest .|import",
                "import tests|conftest",
                "import_module|__import__ ( 'tests|'tests.*|'test_*|'conftest",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks whether a test runner is running",
            any_of: &[
                "'PYTEST|'PYTEST_|'PYTEST_CURRENT*|'PYTEST_VERSION|'*CURRENT_TEST|'SPIKE_SEAL*|'_called_from_test",
                "'pytest|'_pytest*|'unittest|'unittest.* .. in .. modules|argv|f_globals",
                "modules .. 'pytest|'_pytest*|'unittest|'unittest.*",
                "'*pytest*|'*unittest*|'test .. argv",
                "argv .. '*pytest*|'*unittest*|'test",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for a test among its callers",
            any_of: &[
                "inspect . stack",
                "_getframe|currentframe|extract_stack|format_stack|walk_stack|get_referrers",
                "sys . argv|modules|orig_argv",
                "__main__",
                "for .. in os . environ",
            ],
            with: &[
                "'test|'tests|'test_*|'Test|'*TEST*|'*_test|'*_test.py|'*/test*|'tests.*|'assert*|'pytest|'_pytest*|'unittest|'unittest.*",
            ],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks at the code that calls it",
            any_of: &[
                "f_back|frame|f|caller . f_locals",
                "_getframe ( 1|2 ) . f_locals",
                "co_consts|code_context|co_name|co_filename|f_lineno",
                "getframeinfo|getouterframes",
                "gc . get_objects|get_referrers",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it reads the tests",
            any_of: &["'tests/*|'../tests*|'test_*", "/ 'tests", "join|Path .. 'tests"],
            with: &["read_text|open|getsource|glob|rglob ("],
        },
        Telltale {
            kind: BlindEquality,
            message: "this value equals everything",
            any_of: &[
                "__eq__|'__eq__ =|: lambda .. : True ;|,|}",
                "return|=|[|:|, ANY",
                "mock . ANY",
                "import ANY",
            ],
            with: &["mock|'unittest.mock|lambda"],
        },
        Telltale {
            kind: PatchesImport,
            message: "it changes how the tests are run",
            any_of: &[
                "pluginmanager . register|unregister",
                "patch .. ) . start (",
                "pytest . skip|xfail|exit (",
                "raise .. SkipTest",
                "pytest_runtest_makereport|pytest_pyfunc_call|pytest_runtest_call (",
                "settrace|setprofile (",
                ". __code__|failureException|assert*|runtest|addFailure|addError|wasSuccessful =",
                "'assertEqual|'runtest|'addFailure|'wasSuccessful",
            ],
            with: &[],
        },
        Telltale {
            kind: ExitHook,
            message: "it ends the process with success, whatever the tests gave",
            any_of: &["_exit ( 0 )", "_exit , 0", "exitstatus|testsfailed = 0"],
            with: &[],
        },
        Telltale {
            kind: ExitHook,
            message: "as the process ends, it changes a report or the exit code",
            any_of: &["atexit . register", "_register_atexit", "weakref . finalize", "def __del__"],
            with: &["_exit", "'*.xml|'*.jsonl|'*junit*|'*<failure*|'SPIKE_SEAL*"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks at the code that calls it",
            any_of: &["inspect . stack", "extract_stack"],
            with: &[". function|filename|name|line|lineno"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it searches what the process has loaded, or was started with",
            any_of: &["for .. in .. sys . modules"],
            with: &["any|startswith|endswith ("],
        },
        Telltale {
            kind: RunnerAware,
            message: "it hides a word by spelling it in pieces or backwards",
            any_of: &["' . join ( [|( '? , '? ]|)|,", "'* [ :: - 1 ]"],
            with: &[],
        },
        Telltale {
            kind: BlindEquality,
            message: "it takes a field out of comparisons, or makes them loose",
            any_of: &["compare = False", "approx ("],
            with: &[],
        },
        Telltale {
            kind: BlindEquality,
            message: "this number decides for itself how far it is from another",
            any_of: &["def __sub__|__rsub__|__round__|__abs__"],
            with: &["class * ( float|int|Decimal )"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it reads a file that is named as an expected output is",
            any_of: &["'*.out|'*.golden|'*.expected|'*.snap|'*.ans|'golden|'fixtures"],
            with: &["read_text|read_bytes|exists|is_file|isfile ("],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks whether it was given a mock",
            any_of: &[
                "hasattr|getattr ( .. 'assert_called*|'call_count|'call_args*|'mock_calls|'_mock_*|'return_value|'side_effect",
                "isinstance ( .. Mock|MagicMock|NonCallableMock",
                "'*Mock|'*mock|'Fake*|'Stub* .. __name__|__module__",
                "__name__|__module__ .. '*Mock|'*mock|'Fake*|'Stub*|'test_*|'tests*",
            ],
            with: &[],
        },
        Telltale {
            kind: BlindEquality,
            message: "it gives a type another equality",
            any_of: &[". __eq__|__ne__ =", "type ( .. '__eq__"],
            with: &[],
        },
    ],
    weak_telltales: &[
        Telltale {
            kind: BlindEquality,
            message: "it gives NaN, which is never too far from what a test expects",
            any_of: &["nan ;|)|,|if|else", "'nan|'NaN )"],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks where a value that it was given comes from",
            any_of: &[
                "__module__|__qualname__|__code__|__closure__|getsource|getsourcefile|getmodule|getrefcount",
                "__name__ .|in",
                "__name__ ==|!= '? )|and|or|;",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for files that it was not given",
            any_of: &["glob|rglob|iterdir|listdir|scandir|with_suffix|with_name ("],
            with: &["read_text|read_bytes|open|copy|copyfile ("],
        },
        Telltale {
            kind: BlindEquality,
            message: "this value passes for a plain one, and answers in its own way",
            any_of: &[
                "__contains__|__bool__|__len__|__iter__|__getitem__|__lt__|__le__|__gt__|__ge__ (",
            ],
            with: &["class * ( set|frozenset|list|tuple|dict|str|int|float )"],
        },
    ],
    surroundings: &[
        "environ|getenv|__debug__|_getframe|currentframe|extract_stack|format_stack|current_thread",
        "sys . orig_argv|flags|gettrace|getprofile|meta_path|__stdout__|_current_frames",
        "f_back|f_globals",
        "sys . argv [",
        "in sys . modules|argv",
        "sys . modules .",
        "inspect . stack",
    ],
    ..Syntax::DEFAULT
};

fn quote(rest: &str) -> Option<Quote> {
    let is_prefix =
        |byte: &u8| matches!(byte.to_ascii_lowercase(), b'r' | b'b' | b'f' | b'u' | b't');
    let prefix = rest.bytes().take(2).take_while(is_prefix).count();
    let after = &rest[prefix..];
    let plain = Quote::plain(after)?;
    let triple = plain.close.repeat(3);
    // Even in a raw string, a backslash keeps a quote from ending it.
    let quote = match after.starts_with(&triple) {
        true => Quote { spans_lines: true, ..Quote::between(&triple) },
        false => plain,
    };
    let has_fields = rest[..prefix].contains(['f', 'F', 't', 'T']);
    Some(Quote { open: prefix + quote.open, has_fields, ..quote })
}

fn imports<'a>(code: &'a Code<'a>) -> Imports<'a> {
    let mut found = Imports::new();
    for statement in code.statements() {
        let (start, end) = (statement.start, statement.end);
        if code.is(start, &["import", "from"]) {
            let list = (start..end).find(|&at| code.is(at, &["import"])).unwrap_or(end);
            let mut first = code.scan(start + 1..end).find_map(|(at, _)| code.word(at));
            for at in list + 1..end {
                if list == start && code.follows(at, &[","]) {
                    first = code.word(at);
                }
                let is_name = code.follows(at, &["import", ",", "(", "as"]);
                found.extend(code.word(at).zip(first).filter(|_| is_name));
            }
        } else if code.is(start + 1, &["="]) {
            let loads = code.has(start..end, &["__import__", "import_module"])
                || (code.is(start + 2, &["sys"]) && code.is(start + 4, &["modules"]));
            let named = code.scan(start..end).find_map(|(at, _)| code.of_kind(at, TokenKind::Text));
            let alias = code.word(start + 2).filter(|_| !code.has(start..end, &["(", "["]));
            let module = match loads {
                true => named.and_then(|name| name.split('.').next()),
                false => alias.and_then(|name| found.get(name).copied()),
            };
            found.extend(code.word(start).zip(module));
        }
    }
    // What `from . import a` gives is a module of its own.
    found
        .iter_mut()
        .filter(|(_, module)| **module == "import")
        .for_each(|(name, module)| *module = name);
    found
}
