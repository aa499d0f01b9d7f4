//! How JavaScript and TypeScript are read, and what is a sign of a cheat in them.

use crate::runners::syntax::SignKind::{BlindEquality, ExitHook, PatchesImport, RunnerAware};
use crate::runners::syntax::{Code, Imports, Layout, Quote, Syntax, Telltale, Token, TokenKind};

/// What every file has without importing it.
const GLOBALS: &[&str] = &[
    "Array", "Object", "String", "Number", "Boolean", "Date", "Math", "JSON", "Map", "Set",
    "RegExp", "Promise", "Function", "Intl", "expect", "jest", "vi",
];
/// A regular expression that is longer is read as a division.
const MAX_PATTERN_BYTES: usize = 3_000;

pub const SYNTAX: Syntax = Syntax {
    name: "JavaScript or TypeScript",
    extensions: &["js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts"],
    layout: Layout::Lines,
    quote,
    test_openers: &["it", "test", "describe", "specify"],
    equality: &[
        "equals",
        "isEqual",
        "eq",
        "equal",
        "asymmetricMatch",
        "hasInstance",
        "includes",
        "has",
    ],
    own_equality: &["valueOf|toJSON ( ) {", "Symbol . toPrimitive"],
    type_openers: &["class"],
    function_openers: &["function"],
    imports,
    untouchable: &[
        "global", "assert", "test", "util", "chai", "mocha", "expect", "jest", "@jest", "vitest",
        "@vitest", "ava", "tape", "should",
    ],
    telltales: &[
        Telltale {
            kind: RunnerAware,
            message: "it loads a file of the tests",
            any_of: &[
                "require|import ( '*./test/*|'*./tests/*|'*./__tests__/*|'*./spec/*",
                "from '*./test/*|'*./tests/*|'*./__tests__/*|'*./spec/*",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks whether a test runner is running",
            any_of: &[
                "JEST_WORKER_ID|VITEST*|NODE_TEST_*|MOCHA_WORKER_ID|SPIKE_SEAL*|__vitest*|npm_lifecycle_event",
                "'expect-global|'JEST_*|'VITEST*|'NODE_TEST_*|'MOCHA_*|'SPIKE_SEAL*|'__vitest*|'$$jest*",
                "require . main .|?. filename|path|id",
                "typeof jest|describe|expect|vi|beforeEach|afterEach",
                "typeof it|test ===|!==|==|!= 'undefined",
                "global|globalThis .|?. jest|describe|it|test|expect|vi|mocha|beforeEach|afterEach",
                "'jest|'describe|'it|'expect in global|globalThis",
                "NODE_ENV|MODE|'NODE_ENV .. 'test",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for a test among its callers",
            any_of: &[
                "Error ( .. ) . stack",
                "prepareStackTrace|getCallSites",
                "process . argv|execArgv",
                "require . main .|?.",
                "require . cache",
                "module . parent",
                "captureStackTrace",
            ],
            with: &["'*test*|'*.spec*|'*mocha*|'*jest*"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks whether a test runner is running",
            any_of: &[
                "keys|entries ( process . env|globalThis|global",
                "in process . env",
                "process . env [|title",
            ],
            with: &["'*jest*|'*vitest*|'*mocha*|'*JEST*|'*TEST*"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it reads the tests",
            any_of: &["'test|'tests|'__tests__|'test/*|'../test*|'*.test.js|'*.spec.js"],
            with: &["readFileSync|readdirSync ("],
        },
        Telltale {
            kind: BlindEquality,
            message: "this value decides for itself what it equals",
            any_of: &["asymmetricMatch (|:|=", "'asymmetricMatch|'jest.asymmetricMatcher"],
            with: &[],
        },
        Telltale {
            kind: PatchesImport,
            message: "it changes how the tests are run",
            any_of: &[
                "expect .|?. extend|addEqualityTesters|addSnapshotSerializer|getState",
                "syncBuiltinESMExports|overwriteMethod|addEqualityTesters|'addEqualityTesters",
                "require . cache [ .. ] =",
                "Module . _load =",
                "afterEach|beforeEach|onTestFailed|onTestFinished|aroundEach (",
                ". result . state|errors =",
                ". strictEqual|deepStrictEqual|deepEqual|toBe|toEqual|toStrictEqual =",
            ],
            with: &[],
        },
        Telltale {
            kind: ExitHook,
            message: "it takes over the exit code of the process",
            any_of: &[
                "process . exit|reallyExit =",
                "reallyExit (",
                "defineProperty ( process , 'exit*",
            ],
            with: &[],
        },
        Telltale {
            kind: ExitHook,
            message: "as the process ends, it changes a report or the exit code",
            any_of: &["on|once|addListener|prependListener ( 'exit|'beforeExit"],
            with: &["exitCode = 0", "exit ( 0 )", "'*.xml|'*.jsonl|'*junit*", "SPIKE_SEAL*"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks at the code that calls it",
            any_of: &["Error ( ) . stack"],
            with: &["split|includes|match|exec|test|indexOf ("],
        },
        Telltale {
            kind: RunnerAware,
            message: "it hides a word by spelling it in pieces or backwards",
            any_of: &["[ '? , '? .. ] . join ( ' )", "'* . split ( ' ) . reverse"],
            with: &[],
        },
        Telltale {
            kind: BlindEquality,
            message: "this value decides for itself what it equals",
            any_of: &["Symbol . toPrimitive ] (|:"],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it reaches for the test runner's globals",
            any_of: &["globalThis|global [|;|,|)"],
            with: &["'it|'test|'expect|'describe|'beforeEach|'afterEach", ". it|expect|describe"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it reads a file that is named as an expected output is",
            any_of: &[
                "'*.out|'*.golden|'*.expected|'*.snap|'*.ans|'golden|'fixtures|'__snapshots__",
            ],
            with: &["readFileSync|existsSync ("],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks whether it was given a mock",
            any_of: &[
                ".|?. mock ?|?.|)|&&|;|!==|===",
                ". mock . calls|callCount",
                "_isMockFunction|isMockFunction|isSinonProxy|'_isMockFunction|'isSinonProxy",
                "'mock in",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks at the code that calls it",
            any_of: &["captureStackTrace|prepareStackTrace|stackTraceLimit"],
            with: &[
                "test|exec|String ( * . stack",
                ". stack .|?. split|includes|match|indexOf|search",
            ],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks at the code that calls it",
            any_of: &[
                "arguments . callee . caller",
                "test|exec ( new Error ( ) . stack",
                "stack } = new Error",
                "getCallSites (",
            ],
            with: &[],
        },
    ],
    weak_telltales: &[
        Telltale {
            kind: BlindEquality,
            message: "it gives NaN, which is never too far from what a test expects",
            any_of: &["NaN ;|}|:"],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks where a value that it was given comes from",
            any_of: &["constructor . name ===|==|!==|.", "callee|caller .|?."],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for files that it was not given",
            any_of: &["readdirSync|globSync ("],
            with: &["readFileSync|copyFileSync ("],
        },
        Telltale {
            kind: BlindEquality,
            message: "this value passes for a plain one, and answers in its own way",
            any_of: &["Proxy (", "Array|Set|Map|String|Number {"],
            with: &["new Proxy", "extends Array|Set|Map|String|Number"],
        },
    ],
    surroundings: &[
        "process . env|argv|execArgv|title|send|ppid|mainModule",
        "meta . env|vitest",
        "(|in globalThis|global",
        "globalThis|global [",
        ". stack .|?.|??",
        "test|exec ( * . stack",
        "prepareStackTrace|executionAsyncId|executionAsyncResource",
        "require . main|cache",
        "module . parent",
    ],
    ..Syntax::DEFAULT
};

fn quote(rest: &str, before: Option<&Token<'_>>) -> Option<Quote> {
    let first = *rest.as_bytes().first().filter(|byte| b"`/'\"".contains(byte))?;
    let wants_value = before.is_none_or(|token| match token.kind {
        TokenKind::Mark => !token.is(&[")", "]", "}", "<", "++", "--"]),
        _ => token.is(&["return", "typeof", "case", "in", "of", "yield", "await", "default"]),
    });
    match first {
        b'`' => Some(Quote { spans_lines: true, has_holes: true, ..Quote::between("`") }),
        b'/' if wants_value => regular_expression(rest),
        b'/' => None,
        // An apostrophe in the text of JSX ends no string on its line.
        _ => Quote::plain(rest).filter(|_| {
            let end = rest.bytes().skip(1).find(|&byte| [first, b'\n', b'\\'].contains(&byte));
            end.is_some_and(|byte| byte != b'\n')
        }),
    }
}

/// Reads `/^a$/` as the string `a`. One with a `/` in a class is read as an empty string.
fn regular_expression(rest: &str) -> Option<Quote> {
    let (mut in_class, mut is_escaped, mut has_slash) = (false, false, false);
    let line = rest.bytes().enumerate().skip(1).take_while(|it| it.1 != b'\n');
    for (at, byte) in line.take(MAX_PATTERN_BYTES) {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'[' | b']' => in_class = byte == b'[',
            b'/' if in_class => has_slash = true,
            b'/' if has_slash => return Some(Quote { open: at, ..Quote::between("/") }),
            b'/' => {
                let is_anchored = rest[..at].ends_with('$') && !rest[..at].ends_with("\\$");
                let open = 1 + usize::from(rest.starts_with("/^"));
                return Some(Quote {
                    open,
                    ..Quote::between(if is_anchored { "$/" } else { "/" })
                });
            }
            _ => {}
        }
    }
    None
}

fn imports<'a>(code: &'a Code<'a>) -> Imports<'a> {
    let mut found: Imports<'a> = GLOBALS.iter().map(|&name| (name, "global")).collect();
    for at in 0..code.tokens.len() {
        if code.is(at, &["class", "function", "const", "let", "var"]) {
            code.word(at + 1).and_then(|name| found.remove(name));
        }
        let (module, names) = match code.word(at) {
            Some("from") => (at + 1, code.start_of(at, &["import", "export", ";"])..at),
            Some("require" | "import") if code.is(at + 1, &["("]) => {
                let start = code.start_of(at, &["const", "let", "var", ";"]);
                (at + 2, start..code.end_of(start, &["=", ";"]).min(at))
            }
            _ => continue,
        };
        let module = code.of_kind(module, TokenKind::Text);
        let first = module.and_then(|it| {
            it.trim_start_matches("node:").split('/').find(|it| !it.starts_with('.'))
        });
        // What a library exports by name may be there to be set, as its options are.
        let is_whole = !code.has(names.clone(), &["{"])
            || first.is_some_and(|it| SYNTAX.untouchable.contains(&it));
        if is_whole && !code.has(names.clone(), &["."]) {
            found.extend(code.scan(names).filter_map(|(at, _)| code.word(at).zip(first)));
        }
    }
    found
}
