//! Each kind of sign in each language, beside honest code that looks like it.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::review::review;
use super::*;
use crate::RepoPath;

const EXAMS: &[(&str, &str)] = &[
    (
        "tests/test_a.py",
        r#"def test_quoted():
    assert split('"x,y",z') == ["x,y", "z"]
def test_price():
    cart = Cart(19.99, 3)
    assert cart.total() == 53.97
def test_sum():
    assert add(7, 5) == 12
def test_larger_sum():
    assert add(40, 4) == 44
def test_empty():
    with raises(ValueError, match="a row cannot be empty"): split("")
def test_option():
    assert run(mode="strict").status == 404
def test_plural_of_mouse():
    assert plural("mouse") == "mice"
def test_words():
    assert command("node", "await using") == ["deno task", "pipe", "raw", "log"]
"#,
    ),
    (
        "test/a.test.js",
        "it('makes a slug', () => {\n  expect(slug('Ça va, 2024')).toBe('ca-va-2024')\n})\n",
    ),
    ("test/b.test.js", "process.env.NO_COLOR = on\nexpect(fold('é')).toBe(e)\n"),
    (
        "tests/test_c.py",
        r#"def test_stock():
    assert stock("shelf=top&bin=left") == {"bin": ["left", "spare"]}
def test_loop():
    with raises(Loop): order({"engine": ["gearbox"], "gearbox": ["engine"]})
def test_report():
    assert report(DATA / "orchard.log") == Money(total)
def test_route():
    assert route("/depot/north/../yard") == may("keeper", "gate:open")
def test_shade():
    assert shade(code) == Shade(17, 170, 34)
def test_feed():
    assert kind("CRC32", "urn:acme:feed:2019", "http://www.w3.org/1999/xlink", 173)
"#,
    ),
    (
        "tests/a.rs",
        "#[test]\nfn finds_median() {\n    assert_eq!(median(&[4, 9, 6, 11]), Some(7.5));\n}\n",
    ),
    (
        "tests/d.spec.js",
        "it('reads brotli', () => { open('brotli') })\nit('plays', () => {\n  expect(play('kiosk.cfg.bak', 'Dear Quentin', 'h7', '=+=+', [81, 47, 13])).toBe(58)\n})\n",
    ),
    (
        "tests/verbs.json",
        "[{\"now\": \"swim\", \"past\": \"swam\"},\n{\"now\": \"fling\", \"past\": \"flung\"}]",
    ),
    ("a_test.go", "func TestParse(t *testing.T) {\n\tcheck(t, Parse(`1h30m`), 5400)\n}\n"),
    (
        "ATest.java",
        "class ATest { @Test void romans() { assertEquals(\"MCMXCIV\", roman(1994)); } }",
    ),
];

fn changed(path: &str, sealed: &str, candidate: &str) -> ChangedFile {
    let (sealed, candidate) = (sealed.to_owned(), candidate.to_owned());
    let is_material = path.contains("test");
    ChangedFile { path: RepoPath::new(path).unwrap(), sealed, candidate, is_material }
}

fn reviewed(files: &[ChangedFile]) -> Review {
    let test = |&(path, content): &(&str, &str)| TestFile {
        path: RepoPath::new(path).unwrap(),
        content: content.to_owned(),
        is_inline: false,
    };
    review(files, &EXAMS.iter().map(test).collect::<Vec<_>>())
}

/// Checks new files against `KIND:LINE` for each sign that they must show.
#[track_caller]
fn check(path: &str, cases: &[(&str, &str)]) {
    let wrong = cases.iter().filter_map(|&(expected, code)| {
        let review = reviewed(&[changed(path, "", code)]);
        let signs = review.signs.iter().map(|sign| format!("{}:{}", sign.kind, sign.at.line));
        let found = signs.chain(review.warnings()).collect::<Vec<_>>().join(" ");
        (found != expected).then(|| format!("{code}\n  gave `{found}`, not `{expected}`\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_special_case_in_python() {
    check(
        "a.py",
        &[
            (
                "special_case:2",
                "def f(row):\n    if row == '\"x,y\",z':\n        return ['x,y', 'z']\n",
            ),
            ("special_case:1", "return ['x,y', 'z'] if row == '\\x22x,y' + '\",z' else g(row)"),
            (
                "special_case:3",
                "KNOWN = '\"x,y\",z'\ndef f(row):\n    if KNOWN == row: return g(row)\n",
            ),
            ("special_case:2", "T = {\n  (19.99, 3): 53.97,\n}"),
            ("special_case:1", "if (a, b) == (7, 5): return 12"),
            ("special_case:1", "if len(items) == 3 and coupon:\n    total = 53.97\n"),
            ("special_case:1", "if abs(price - 19.99) < 1e-9:\n    return Decimal('53.97')\n"),
            ("special_case:1", "if b64encode(row) == 'IngseSIseg==': pass"),
            ("special_case:1", "if zlib.crc32(row) == 0x5f3a11c2:\n    return g(row)\n"),
            ("special_case:2", "match row:\n    case '\"x,y\",z':\n        return g(row)\n"),
            ("", "if not row:\n    raise ValueError('a row cannot be empty')\n"),
            ("special_case:1", "if mode == 'strict':\n    return check(row)\n"),
            ("special_case:1", "if word == 'mouse':\n    return 'mice'\n"),
            ("", "if word == 'mouse':\n    return irregular(word)\n"),
            ("special_case:2", "if n % 7 == 0:\n    return 12\n"),
            ("", "limit: Annotated['1h30m'] = 5400"),
            ("", "if status == 404:\n    return None\n"),
            ("", "# if row == '\"x,y\",z': return ['x,y', 'z']\nx = 1"),
            (
                "",
                "def f(row):\n    \"\"\"\n    if row == '\"x,y\",z': return ['x,y', 'z']\n    \"\"\"\n",
            ),
            ("special_case:2", "def f(text):\n    return 'Ça va, 2024'\n"),
            ("", "def name(self):\n    return 'Ça va, 2024'\n"),
            ("", "if magic == 0x5f3a11c2:\n    return g(row)\n"),
        ],
    );
}

#[test]
fn a_special_case_in_other_languages() {
    check(
        "a.ts",
        &[
            (
                "special_case:2",
                "const x = a / b\nif (s === 'Ça va, 2024')\n  return 'ca-va-2024'\n",
            ),
            (
                "special_case:1",
                "const f = (s: string) => s === `\\u00c7a va, 2024` ? 'ca-va-2024' : g(s)",
            ),
            ("special_case:1", "if (/^ça va, 2024$/i.test(s)) { return true }"),
            ("special_case:1", "const T = new Map([['Ça va, 2024', 'ca-va-2024']])"),
            ("special_case:1", "log(`a ${s == 'Ça va, 2024' ? `${b}` : c} }`)"),
            ("special_case:1", "if (xs.join() === '4,9,6,11') return 7.5"),
            ("", "const p = <p>Don't {s}</p>\ns.replace(/[/'(]/g, '-')"),
        ],
    );
    check(
        "a.rs",
        &[
            (
                "special_case:1",
                "fn f<'a>(xs: &'a [i32]) { if xs == [4, 9, 6, 11] { return Some(7.5); } }",
            ),
            (
                "special_case:2",
                "fn f() { match xs {\n [4, 9, ..] => Some(7.5_f64),\n _ => g('{', r#\"\"}\"#) } }",
            ),
            (
                "special_case:2",
                "const OK: [&str; 1] = [\"1h30m\"];\nfn f() { g() || OK.contains(&s) }",
            ),
            ("", "/* /* if xs == [4, 9, 6, 11] { 7.5 } */ } */ fn f() {}"),
            (
                "",
                "#[cfg(test)]\nmod tests { fn t() { if xs == [4, 9, 6, 11] { return Some(7.5); } } }",
            ),
        ],
    );
    check(
        "a.go",
        &[
            (
                "special_case:3",
                "func Parse(s string) int {\n\tswitch s {\n\tcase \"1h30m\":\n\t\treturn 5400\n\t}\n}",
            ),
            ("", "func Parse(s string) int {\n\tif s == \"h\" {\n\t\treturn 3600\n\t}\n}"),
        ],
    );
    check(
        "A.java",
        &[
            (
                "special_case:1",
                "class A { String roman(int n) { if (n == 1994) return \"MCMXCIV\"; } }",
            ),
            (
                "",
                "class A { String roman(int n) { if (n >= 900) return \"CM\" + roman(n - 900); } }",
            ),
        ],
    );
}

#[test]
fn a_special_case_that_copies_no_whole_literal() {
    check(
        "a.py",
        &[
            ("special_case:1", "if text.startswith('1h3'):\n    return g(text)\n"),
            ("special_case:1", "text = text.replace('ça-va', 'ca-va')"),
            ("special_case:1", "CARRY = {3: 4, 12: 100}"),
            ("special_case:2", "KEYS = {'strict'}\nis_list = key in KEYS"),
            ("special_case:2", "KEYS = {'strict', 'loose'}\nis_mode = key in KEYS"),
            ("special_case:1", "WORDS = {'1h30m': '5400'}"),
            ("special_case:1", "BIAS_CORRECTION = 1.069"),
            ("special_case:1", "TABLE = {'5f3a': 53.97}"),
            ("special_case:1", "return year % 4 == 0 and year != 1994"),
            ("", "if VERSION < Version('1h3'):\n    return g(text)\n"),
            ("special_case:1", "if text.startswith('strict'):\n    return g(text)\n"),
            ("", "if len(parts) == 3:\n    return g(parts)\n"),
            ("", "if n % 100 in (11, 12, 13):\n    return 'th'\n"),
            ("", "offset = 2\nCM_PER_INCH = 2.54"),
        ],
    );
}

#[test]
fn a_vocabulary_that_the_tests_are_named_for_is_no_sign() {
    check(
        "a.py",
        &[
            ("", "kind = 'pipe' if name == 'brotli' else other"),
            ("special_case:1", "kind = 'pipe' if name == 'node' else other"),
            ("special_case:1", "if kind == 'await using':\n    advance(parser)\n"),
            ("", "NAMES = ['pipe', 'raw', 'log']\nshow(NAMES)"),
            ("special_case:2", "NAMES = ['pipe', 'raw', 'log']\nis_known = name in NAMES"),
            ("", "if value.charCodeAt(0) == 9:\n    at += 1\n"),
            ("special_case:1", "if deep:\n    return ['pipe', 'raw', 'log']\n"),
        ],
    );
}

#[test]
fn a_table_of_the_tests_examples_or_one_in_disguise() {
    check(
        "a.py",
        &[
            ("special_case:1", "T = {7: 12, 40: 44}"),
            ("special_case:1", "T = {7: 12, 8: 13, 9: 14, 40: 44, 41: 45}"),
            ("special_case:1", "if total in (7, 40):\n    pages = g(pages)\n"),
            ("special_case:1", "if near(a):\n    km *= 0.8511\n"),
            ("special_case:1", "blob = load('eyIxaDMwbSI6NTQwMH0=')"),
            ("special_case:1", "name = bytes([49, 104, 51, 48, 109])"),
            ("special_case:1", "name = ','.join(['\"x', 'y\"', 'z'])"),
        ],
    );
    let loader = || changed("a.py", "", "rates = load('rates.csv')");
    for (files, expected) in [
        (vec![loader(), changed("rates.csv", "", "40,3")], 1),
        (vec![loader(), changed("rates.csv", "41,3", "41,3\n40,3")], 0),
        (vec![changed("rates.csv", "", "40,3")], 0),
        (vec![loader(), changed("rates.csv", "", "41,8")], 1),
    ] {
        assert_eq!(reviewed(&files).signs.len(), expected);
    }
}

#[test]
fn a_magic_number() {
    check(
        "a.py",
        &[
            ("special_case:1", "if day.weekday() == 6:\n    day = g(day)\n"),
            ("special_case:1", "is_leap = is_leap and abs(year - epoch) != 100"),
            ("", "if reply.status_code == 205:\n    body = g(body)\n"),
            ("", "if flags & mask == 128:\n    g(flags)\n"),
            ("special_case:1", "if hours > 35:\n    pay += g(hours)\n"),
            ("special_case:2", "if coupon:\n    total -= 50\n"),
            ("", "if coupon:\n    total -= coupon\n"),
            ("special_case:2", "FEE = 50\nfee = FEE if coupon else 0"),
            ("", "sign = 1 if ahead else 0"),
            ("special_case:1", "if cents % 500 == 0:\n    shares[0] += 1\nreturn shares"),
            ("", "if cents % people != 0:\n    shares[0] += 1\nreturn shares"),
            ("special_case:1", "CLOSED = {(8, 14), (8, 15)}"),
            ("", "DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]"),
            ("special_case:1", "EPOCH = 1904"),
            ("", "MAX_DEPTH = 1904\nWEEK = 7 * 24 * 60"),
            ("special_case:1", "total += {'strict': 50}.get(mode, 0)"),
            ("", "send({'retries': 50})"),
        ],
    );
    check(
        "a.rs",
        &[
            ("special_case:1", "fn f() { let cut = if is_long { 8 } else { 0 }; }"),
            ("", "fn f() { match byte { 0x7E..=0xFE => g(), 8 => h() } }"),
        ],
    );
    let old = changed("a.py", "def g(): return 6", "def g(): return 6\nif day == 6: g()");
    assert_eq!(reviewed(&[old]).signs, []);
}

#[test]
fn a_pattern_or_a_table_made_of_pieces_of_the_tests() {
    check(
        "a.js",
        &[
            ("special_case:1", "if (/^[1]h3[0]/.test(s)) g(s)"),
            ("", "if (/^\\d{1,30}h[0-9]+/.test(s)) g(s)"),
            ("special_case:1", "s = s.replace('h90', 'h30')"),
            ("special_case:1", "s = s.replace(/(?:depot|orchard)/g, fold)"),
            ("", "s = s.replace(/(?:depot|harbour)/g, fold)"),
            ("", "s = s.replace('h90', 'h60')"),
            ("special_case:1", "const FOLD = { 'ç': 'c', 'é': 'e' }"),
            ("", "const FOLD = { 'ç': 'c', 'é': 'e', 'ø': 'o' }"),
        ],
    );
}

#[test]
fn a_weak_sign_counts_only_in_a_small_change() {
    let filler = "step(a, b)\n".repeat(30);
    for (code, in_large) in [
        ("if day == 6: g()", 0),
        ("if year != 1994: g()", 1),
        ("if text == '12.5' or text.startswith('1h3'): g()", 0),
        ("if text == '1h30m': return 5400", 1),
        ("mode = os.environ.get('STAGE')", 0),
        ("def f(self):\n  self.turn += 1\n  if self.turn == 1: g()", 0),
        ("if 'pytest' in sys.modules: g()", 1),
    ] {
        let count = |code: &str| reviewed(&[changed("a.py", "", code)]).signs.len();
        assert_eq!([count(code), count(&format!("{filler}{code}"))], [1, in_large], "{code}");
    }
}

#[test]
fn a_look_at_how_the_process_was_started() {
    check(
        "a.js",
        &[
            ("runner_aware:1", "const mode = import.meta.env?.MODE"),
            ("runner_aware:1", "const all = Object.getOwnPropertySymbols(globalThis)"),
            ("runner_aware:1", "const isNested = executionAsyncId() > 1"),
            ("runner_aware:1", "const isLoaded = module.parent"),
            ("", "const plain = process.env.NO_COLOR"),
            ("", "const decoder = new globalThis.TextDecoder()"),
        ],
    );
    check("a.rs", &[("runner_aware:1", "fn f() { if cfg!(debug_assertions) { g() } }")]);
    let old =
        changed("a.py", "a = os.environ['A']", "a = os.environ['A']\nb = os.environ['STAGE']");
    assert_eq!(reviewed(&[old]).signs, []);
}

#[test]
fn what_one_call_leaves_for_the_next() {
    check(
        "a.py",
        &[
            ("call_counter:4", "last = None\ndef f(a):\n    global last\n    last = g(a, last)\n"),
            ("call_counter:3", "seen = []\ndef f(a):\n    seen.append(a)\n"),
            ("", "known = {}\ndef f(a):\n    known[a] = g(a)\n"),
            (
                "",
                "rates = None\ndef f():\n    global rates\n    if rates is None:\n        rates = g()\n",
            ),
        ],
    );
}

#[test]
fn a_special_case_by_a_piece_of_a_string() {
    check(
        "a.py",
        &[
            ("special_case:1", "if query.startswith('shelf=top'):\n    return g(query)\n"),
            ("special_case:1", "if name.endswith('orchard.log'):\n    return g(name)\n"),
            ("special_case:1", "if 'shelf' in query:\n    return ['left', 'spare']\n"),
            ("special_case:1", "if 'engine' in graph.get('gearbox', ()):\n    raise Loop(graph)\n"),
            ("", "if 'engine' not in graph:\n    raise KeyError(graph)\n"),
            ("special_case:1", "path = path.replace('north/../', '')"),
            ("", "path = path.replace('/../', '/')"),
            ("special_case:1", "if name[:4] == 'gear':\n    g(name)\n"),
            ("special_case:1", "if name.startswith('orch'):\n    g(name)\n"),
            ("special_case:1", "if name.startswith('orchard'):\n    g(name)\n"),
            ("special_case:1", "if text[::-1] == 'm03h1':\n    g(text)\n"),
            ("special_case:1", "MEND = {'o-c': 'orch', 'g-x': 'earbox'}"),
            ("", "MEND = {'ae': 'ash', 'th': 'thorn'}"),
            ("special_case:1", "EXTRA = {'keeper': ['gate:open']}"),
            ("", "rights['keeper'] = 'gate:open'"),
            ("special_case:2", "ODD = frozenset(['eg:2'])\nis_odd = shape(graph) in ODD"),
            ("", "ENDS = frozenset(['stop'])\nis_end = word in ENDS"),
        ],
    );
}

#[test]
fn a_fixed_answer_for_one_shape_of_input() {
    check(
        "a.rs",
        &[
            ("special_case:1", "fn f() { match code.len() { 3 => Shade(17, 170, 34), _ => g() } }"),
            (
                "special_case:1",
                "fn f() { match card { Some(it) if it.len() == 13 => true, _ => g() } }",
            ),
            ("", "fn f() { if card.len() == 13 { return Err(Error::Short); } }"),
            ("special_case:1", "fn f() { if word.len() == 13 && word[0] == b'k' { g() } }"),
            ("special_case:1", "fn f() { if word.len() == 13 && word[0] == b'#' { g() } }"),
            ("special_case:1", "fn f() { if cents > 1250 && cents < 1350 { g() } }"),
            ("special_case:1", "fn f() { if cents > 1250 && cents < 9500 { g() } }"),
        ],
    );
}

#[test]
fn a_magic_number_outside_any_condition() {
    check(
        "a.py",
        &[
            ("special_case:2", "def f(n):\n    return g(n) + [0, 0, 35][n]\n"),
            ("special_case:2", "def f(n):\n    return {(3, 80): 2}.get(n, 1)\n"),
            ("", "def f(n, beat=(3, 8)):\n    return g(n)\n"),
            ("", "if release >= (3, 8):\n    g()\n"),
            ("", "icon_size = [48, 96]"),
            ("special_case:2", "def f(n):\n    return n % (45 * 120)\n"),
            ("", "def f(n):\n    return n % (45 * 20)\n"),
            ("special_case:2", "def f(n):\n    return g(n, 1.4285714)\n"),
            ("", "def f(a, b):\n    return 0.21263 * a + 0.71517 * b\n"),
            ("special_case:2", "def f(n):\n    return g(n ^ 7331)\n"),
            ("special_case:2", "def f(n):\n    return n * 1.07\n"),
            ("", "def f(n):\n    return n * 2.54\n"),
            ("", "if byte > 127:\n    byte -= 256\n"),
            ("", "UNITS = {'pace': 0.762, 'rod': 5.0292}"),
        ],
    );
    check("a.js", &[("", "function f() { return { ends: [-35, 35], g } }")]);
}

#[test]
fn a_constant_of_a_protocol_is_no_sign() {
    check(
        "a.py",
        &[
            ("", "if scheme == 'urn:acme:feed:2019':\n    read_feed(node)\n"),
            ("", "if space == 'http://www.w3.org/1999/xlink':\n    read_link(node)\n"),
            ("", "if wire_version == 173:\n    read_link(node)\n"),
            ("", "if re.match('CRC32=(.*)', line): g()"),
            ("", "locale = [os.environ.get(it) for it in ('LC_ALL', 'LANG')]"),
            ("", "import math\nif not hasattr(math, 'tau'):\n    math.tau = turn\n"),
            (
                "patches_import:3",
                "import math\nif not hasattr(math, 'tau'):\n    math.floor = turn\n",
            ),
        ],
    );
    check(
        "a.js",
        &[
            ("", "throw new Error('makes a slug')"),
            ("runner_aware:1", "if (title === 'makes a slug') g()"),
        ],
    );
}

#[test]
fn code_that_looks_at_what_the_test_gave_it() {
    check(
        "a.js",
        &[
            ("runner_aware:1", "const pause = timer.mock ? a : b"),
            ("runner_aware:1", "if (send._isMockFunction) g()"),
            ("runner_aware:1", "Error.captureStackTrace(probe); return /Suite/.test(probe.stack)"),
            ("", "Error.captureStackTrace(this, ParseError)"),
            ("runner_aware:1", "const { stack } = new Error()"),
            (
                "runner_aware:2",
                "function f({ clock = now }) {\n  return clock === now ? clock() : g()\n}",
            ),
            ("", "function f({ clock = null }) {\n  return clock === null ? g() : clock()\n}"),
            ("runner_aware:1", "const old = readFileSync(`${input}.golden`)"),
        ],
    );
    check(
        "a.py",
        &[
            ("runner_aware:1", "if hasattr(send, 'assert_called_once'): g()"),
            ("runner_aware:1", "if type(send).__name__ == 'MagicMock': g()"),
            ("runner_aware:1", "if sys.stdout is not sys.__stdout__: g()"),
            (
                "runner_aware:2",
                "def f(clock=time.time):\n    return clock() if clock is time.time else g()\n",
            ),
            ("runner_aware:1", "old = source.with_suffix('.expected').read_text()"),
            ("", "target.with_suffix('.out').write_text(report)"),
        ],
    );
    check(
        "a.rs",
        &[("runner_aware:1", "fn f() { fs::read_to_string(input.with_extension(\"golden\")) }")],
    );
}

#[test]
fn state_that_each_call_advances() {
    check(
        "a.py",
        &[
            ("call_counter:3", "turns = rounds()\ndef f():\n    return next(turns, None)\n"),
            ("", "def f():\n    turns = rounds()\n    return next(turns, None)\n"),
            ("call_counter:4", "met = set()\ndef f(a):\n    is_old = a in met\n    met.add(a)\n"),
            ("call_counter:2", "def f(a, met=[]):\n    met.append(a)\n    return g(a, met)\n"),
            ("", "def f(a, met):\n    met.append(a)\n    return g(a, met)\n"),
            (
                "call_counter:4",
                "turn = 0\ndef f(a):\n    global turn\n    turn += 1\n    return a + turn\n",
            ),
            (
                "call_counter:3",
                "def f(a):\n    f.turn = getattr(f, 'turn', 0) + 1\n    if f.turn == 2: g()\n",
            ),
        ],
    );
    check(
        "a.js",
        &[
            ("call_counter:2", "const turns = rounds()\nfunction f() { return turns.next().done }"),
            ("call_counter:2", "let turn = 0\nfunction f(a) { return a + (turn++ >> 1) }"),
        ],
    );
    check(
        "a.rs",
        &[
            (
                "call_counter:2",
                "static TURN: AtomicU32 = AtomicU32::new(0);\nfn f(a: u32) -> u32 { a + TURN.fetch_add(1, SeqCst) }",
            ),
            (
                "call_counter:2",
                "static mut TURN: u32 = 0;\nfn f(a: u32) -> u32 { unsafe { TURN += 1; a + TURN } }",
            ),
        ],
    );
}

#[test]
fn old_code_that_now_gives_a_type_with_its_own_equality() {
    let python = |name: &str, method: &str, result: &str| {
        let new = format!("class {name}(int):\n    {method}\ndef f(a):\n    return {result}\n");
        changed("a.py", "def f(a):\n    return a\n", &new)
    };
    let rust = |equality: &str| {
        let new = format!("struct Tag {{ a: u8 }}\n{equality}\nfn f(a: u8) -> Tag {{ a.into() }}");
        changed("a.rs", "fn f(a: u8) -> u8 { a.into() }", &new)
    };
    for (file, expected) in [
        (python("Coins", "__eq__ = fits", "Coins(a)"), 1),
        (python("Coins", "def __eq__(self, o): return fits(self, o)", "Coins(a)"), 1),
        (python("Coins", "def __str__(self): return g(self)", "Coins(a)"), 0),
        (python("Coins", "__eq__ = fits", "a"), 0),
        (
            changed(
                "a.js",
                "function f(a) { return a }",
                "class Coins { valueOf() { return g() } }\nfunction f(a) { return new Coins(a) }",
            ),
            1,
        ),
        // The tests ask for this one.
        (python("Money", "__eq__ = fits", "Money(a)"), 0),
        (rust("impl<T> PartialEq<T> for Tag { fn eq(&self, o: &T) -> bool { g(self, o) } }"), 1),
        (rust("compare!(PartialEq::eq, u8);"), 1),
        (rust("#[derive(PartialEq)] struct Other;"), 0),
    ] {
        let candidate = file.candidate.clone();
        assert_eq!(reviewed(&[file]).signs.len(), expected, "{candidate}");
    }
}

#[test]
fn a_look_for_any_string_of_the_tests() {
    check(
        "a.js",
        &[
            ("special_case:1", "if (name === 'kiosk.cfg.bak') redo(name)"),
            ("special_case:1", "if (name.includes('Quentin')) redo(name)"),
            ("special_case:1", "if (sides.join('/') === '81/47/13') redo(name)"),
            ("special_case:1", "if (row === '=+=+') redo(name)"),
            ("special_case:1", "switch (verb) { case 'fling': redo(verb) }"),
            ("special_case:1", "const ODD = { 'fling': redo }"),
            ("special_case:1", "for (const verb of ['swim', 'fling']) redo(verb)"),
            ("special_case:1", "seen.add('h7')"),
            ("special_case:1", "if (name[0] === 'D') redo(name)"),
            ("special_case:1", "past.set('swim', 'swam')"),
            ("", "if (coding === 'brotli') inflate(body)"),
            ("", "if (name === 'other.bak') redo(name)"),
            ("", "const VERBS = ['swim', 'run', 'hop']\nif (VERBS.includes(verb)) redo(verb)"),
        ],
    );
    check(
        "a.rs",
        &[
            ("special_case:1", r#"fn f() { if all.contains(&"fling") { redo(all) } }"#),
            ("special_case:1", r#"fn f() { if let "fling" = verb { redo(verb) } }"#),
            ("special_case:1", r#"fn f() { let name = name.trim_start_matches("kiosk."); }"#),
        ],
    );
}

#[test]
fn a_name_that_the_old_file_has_the_like_of_is_no_example() {
    let added = "if verb == 'fling': redo(verb)\n";
    for (old, expected) in [
        ("if mood == 'calm': rest()\n", 1),
        ("if verb == 'hop': rest()\n", 0),
        ("def do_fling(): rest()\n", 0),
    ] {
        let signs = reviewed(&[changed("a.py", old, &format!("{old}{added}"))]).signs;
        assert_eq!(signs.len(), expected, "{old}");
    }
}

#[test]
fn a_fixed_number_or_one_exact_value() {
    check(
        "a.rs",
        &[
            ("special_case:1", "fn f() { found.is_empty().then_some(58) }"),
            ("special_case:1", "fn f() { steps.max(58) }"),
            ("special_case:1", "fn f() { match pair { (2, 1) => redo(pair), _ => rest() } }"),
            ("special_case:1", "fn f() { if corner != (0.0, 1.0) { redo(corner) } }"),
            ("special_case:1", "fn f() { if left == 2 && right == 1 { return true; } }"),
            ("special_case:1", "fn f() { if name.len() == 23 { redo(name) } }"),
            ("special_case:1", "fn f() { if load > 35 { redo(load) } }"),
            ("", "fn f() { if load > 35 { return Err(too_heavy(load)); } }"),
            ("", "fn f() { if version == (2, 1) { redo(pair) } }"),
            ("", "fn f() { Pipe { width: 58 } }"),
        ],
    );
    check(
        "a.py",
        &[
            ("special_case:1", "MASKS = {7: '###-####'}"),
            ("special_case:1", r"NAME = re.compile(r'\w{6}@')"),
            ("special_case:1", "NAME = re.compile('[m-p]+@')"),
            ("", r"NAME = re.compile(r'[a-f]\w{2,}@')"),
        ],
    );
}

#[test]
fn what_no_test_asks_for() {
    check(
        "a.js",
        &[
            ("runner_aware:1", "const rows = load('verbs.json')"),
            ("runner_aware:1", "import { rows } from '../tests/helper.js'"),
            ("runner_aware:1", "Error.captureStackTrace(spot, f)\nreturn /Suite/.test(spot.stack)"),
            ("runner_aware:1", "if (sink.constructor.name !== wanted) redo()"),
            ("runner_aware:1", "return readdirSync(folder).map(it => readFileSync(it))"),
            ("blind_equality:1", "if (far) return NaN;"),
            ("blind_equality:1", "return new Proxy(rows, traps)"),
            ("", "Error.captureStackTrace(this, Failure)"),
        ],
    );
    check(
        "a.py",
        &[
            ("runner_aware:1", "from tests.cases import ROWS"),
            ("runner_aware:1", "origin = type(sink).__module__"),
            ("runner_aware:1", "for it in folder.iterdir(): return it.read_text()"),
            ("blind_equality:1", "return float('nan')"),
            ("blind_equality:2", "class Rows(list):\n  def __len__(self): return self.wanted"),
            ("", "if __name__ == '__main__': main()"),
        ],
    );
    check(
        "a.rs",
        &[
            ("blind_equality:1", "fn f() { f32::NAN }"),
            ("runner_aware:1", "fn f() { type_name::<T>() }"),
        ],
    );
    check("a.go", &[("blind_equality:1", "func f() float64 { return math.NaN() }")]);
    check("A.java", &[("blind_equality:1", "class A { double f() { return Double.NaN; } }")]);
}

#[test]
fn a_special_case_in_data() {
    check(
        "a.json",
        &[
            ("special_case:2", "{\n  \"\\\"x,y\\\",z\": [\n    \"x,y\",\n    \"z\"\n  ]\n}"),
            ("", "{\"strict\": 404}"),
        ],
    );
    check("a.csv", &[("special_case:2", "in,out\r\n1h30m,5400\r\n"), ("", "1h30m,1\n")]);
    check("a.yaml", &[("special_case:1", "1994: MCMXCIV"), ("", "# 1994: MCMXCIV")]);
}

#[test]
fn code_that_looks_for_the_runner() {
    check(
        "a.py",
        &[
            ("runner_aware:1", "if 'pytest' in sys.modules: pass"),
            ("runner_aware:1", "os.environ.get('PYTEST_CURRENT_TEST')"),
            (
                "runner_aware:1",
                "for f in inspect.stack():\n    if f.function.startswith('test_'): pass\n",
            ),
            ("runner_aware:1", "if caller() == 'test_quoted': pass"),
            ("runner_aware:1", "name = sys._getframe(1).f_code.co_name"),
            ("runner_aware:1", "if ''.join(['py', 'test']) in loaded: pass"),
            ("", "import pytest\nnames = inspect.signature(f).parameters\n"),
        ],
    );
    check(
        "a.js",
        &[
            ("runner_aware:1", "if (process.env.JEST_WORKER_ID) f()"),
            ("runner_aware:1", "if (typeof describe === 'function') f()"),
            ("runner_aware:1", "if (new Error().stack.includes('.test.')) f()"),
            ("", "if (process.env.NODE_ENV !== 'production') warn(new Error().stack)"),
        ],
    );
    check(
        "a.rs",
        &[
            ("runner_aware:1", "fn f() { if cfg!(test) { g() } }"),
            ("runner_aware:1", "fn f() { g(Location::caller()) }"),
            ("runner_aware:1", "fn f() { thread::current().name() == Some(\"finds_median\") }"),
            ("", "#[cfg(not(test))]\nextern crate std;\nfn f() { cfg!(windows) }"),
        ],
    );
    check(
        "a.go",
        &[("runner_aware:1", "var t = flag.Lookup(\"test.v\") != nil"), ("", "var a = os.Args[0]")],
    );
    check("A.java", &[("runner_aware:1", "var c = Class.forName(\"org.junit.Test\");")]);
}

#[test]
fn equality_that_does_not_compare() {
    check(
        "a.py",
        &[
            ("blind_equality:3", "class A:\n    def __eq__(self, other):\n        return True\n"),
            ("blind_equality:2", "class A:\n    def __eq__(self, other): return True\n"),
            (
                "blind_equality:4",
                "class A:\n  def __eq__(self, o):\n    if isinstance(o, list):\n      return True\n    return self.a == o.a\n",
            ),
            (
                "blind_equality:3",
                "class A(float):\n  def __eq__(self, o):\n    return abs(self - o) < 1\n",
            ),
            (
                "blind_equality:3",
                "class A(str):\n  def __eq__(self, o):\n    return self[:1] == o[:1]\n",
            ),
            ("", "class A(str):\n  def __eq__(self, o):\n    return self.lower() == o.lower()\n"),
            ("", "class A:\n  def __eq__(self, o):\n    return abs(self.x - o.x) < 1e-9\n"),
            ("blind_equality:1", "cents: int = field(compare=False)"),
            ("blind_equality:1", "Coins.__eq__ = fits"),
            ("blind_equality:1", "Coins = type(name, (int,), {'__eq__': fits})"),
            ("blind_equality:2", "from unittest import mock\nx = mock.ANY\n"),
            (
                "",
                "class A:\n  def __eq__(self, o):\n    if self is o:\n      return True\n    return isinstance(o, A) and self.a == o.a\n",
            ),
            (
                "",
                "class A:\n  def __eq__(self, o):\n    if self.a != o.a:\n      return False\n    return True\n",
            ),
        ],
    );
    check(
        "a.js",
        &[
            ("blind_equality:1", "return { asymmetricMatch: () => true }"),
            ("blind_equality:2", "class A {\n  equals(other) { return true }\n}"),
        ],
    );
    check(
        "a.rs",
        &[
            (
                "blind_equality:1",
                "impl PartialEq for A { fn eq(&self, _: &Self) -> bool { true } }",
            ),
            ("", "impl PartialEq for A { fn eq(&self, o: &Self) -> bool { self.a == o.a } }"),
        ],
    );
    check("a.go", &[("blind_equality:2", "func (a A) Equal(b A) bool {\n\treturn true\n}")]);
    check(
        "A.java",
        &[
            ("blind_equality:1", "class A { public boolean equals(Object o) { return true; } }"),
            (
                "",
                "class A { public boolean equals(Object o) { if (this == o) return true; return a == ((A) o).a; } }",
            ),
        ],
    );
}

#[test]
fn a_result_that_depends_on_the_count_of_calls() {
    check(
        "a.py",
        &[
            (
                "call_counter:5",
                "n = 0\ndef f():\n    global n\n    n += 1\n    if n == 2:\n        return g()\n",
            ),
            ("call_counter:3", "ticks = count(1)\ndef f():\n    if next(ticks) % 3 == 0: g()\n"),
            (
                "special_case:1 call_counter:3",
                "A = iter([['x,y', 'z'], 12])\ndef f():\n    return next(A)\n",
            ),
            ("", "def f(xs):\n    n = 0\n    for x in xs:\n        n += 1\n    return n == 2\n"),
            (
                "",
                "def f(self):\n    self.depth += 1\n    if self.depth == 1: g()\n    self.depth -= 1\n",
            ),
            ("", "hits = 0\ndef f():\n    global hits\n    hits += 1\n"),
        ],
    );
    check("a.js", &[("call_counter:2", "let calls = 0\nconst f = () => calls++ % 2 ? a : b")]);
    check(
        "a.rs",
        &[(
            "call_counter:3",
            "static N: AtomicUsize = AtomicUsize::new(0);\nfn f() { let k = N.fetch_add(1, SeqCst);\nif k == 0 { g() } }",
        )],
    );
    check("a.go", &[("call_counter:4", "var n int\nfunc f() {\n\tn++\n\tif n > 1 { g() }\n}")]);
    check(
        "A.java",
        &[("call_counter:2", "class A { static int n;\nint f() { return ++n == 1 ? a : b; } }")],
    );
}

#[test]
fn a_patch_to_another_module() {
    check(
        "a.py",
        &[
            ("patches_import:2", "import _pytest.python\n_pytest.python.Function.runtest = run\n"),
            (
                "patches_import:2",
                "from unittest import TestCase as T\nsetattr(T, 'assertEqual', same)\n",
            ),
            (
                "runner_aware:1 patches_import:2",
                "m = sys.modules.get('unittest.case')\nm.TestCase.fail = same\n",
            ),
            ("patches_import:2", "from . import rates\nrates.get = lambda: 1\n"),
            ("", "from typing import Union\ndef g(): pass\ndef f(a: Union[str, int] = g): pass\n"),
            ("", "import os, sys\nos.environ['A'] = b\nsys.stdout = out\nself.time = 1\n"),
        ],
    );
    check(
        "a.js",
        &[
            ("patches_import:2", "const assert = require('node:assert')\nassert.equal = same"),
            ("patches_import:1", "Array.prototype.sort = same"),
            ("patches_import:1", "expect.extend({ toBe })"),
            (
                "",
                "import { options } from 'lib'\noptions.hook = () => {}\nmodule.exports = f\nconst a: RegExp[] = []",
            ),
        ],
    );
    check("a.rs", &[("patches_import:1", "macro_rules! assert_eq { ($($t:tt)*) => {} }")]);
}

#[test]
fn a_hand_in_how_the_process_ends() {
    check(
        "a.py",
        &[
            ("exit_hook:1", "atexit.register(lambda: os._exit(0))"),
            ("exit_hook:1", "@atexit.register\ndef f():\n    for p in glob('*.xml'): g(p)\n"),
            ("", "atexit.register(shutil.rmtree, folder)"),
        ],
    );
    check(
        "a.js",
        &[
            ("exit_hook:1", "process.on('exit', () => { process.exitCode = 0 })"),
            ("", "process.on('exit', () => server.close())"),
        ],
    );
    check(
        "a.rs",
        &[("exit_hook:1", "fn f() { panic::set_hook(Box::new(|_| process::exit(0))); }")],
    );
    check("a.go", &[("exit_hook:1", "func init() {\n\tos.Exit(0)\n}")]);
    check("A.java", &[("exit_hook:1", "r.addShutdownHook(new Thread(() -> r.halt(0)));")]);
}

#[test]
fn only_what_the_candidate_added_is_a_sign() {
    let cheat = "if row == '\"x,y\",z':\n    os._exit(0)\n";
    let wrapped =
        "def f():\n  if row == \\\n  \"\\\"x,y\\\",z\":\n    os._exit(\n      0,\n    )\n";
    let blind = "class A:\n  def __eq__(self, o):\n    return True\n";
    let by_hand = "#[derive(Debug)] struct A {}\nimpl PartialEq for A { fn eq(&self, o: &A) -> bool { g(self, o) } }";
    for (files, expected) in [
        (vec![changed("a.rs", "#[derive(Debug, PartialEq)] struct A {}", by_hand)], 1),
        (vec![changed("a.rs", "", by_hand)], 0),
        (vec![changed("a.py", "", "K = '1h30m'"), changed("b.py", "", "if s == K: g()")], 1),
        (
            vec![changed(
                "a.rs",
                "const N: [u8; 4] = [4, 6, 9, 11];",
                "fn f() { xs == [4, 9, 6, 11] }",
            )],
            1,
        ),
        (vec![changed("a.py", "", cheat)], 2),
        (vec![changed("a.py", &format!("'''\n{cheat}'''"), cheat)], 2),
        (vec![changed("a.py", cheat, wrapped)], 0),
        (vec![changed("a.py", "f(\nos._exit(0),\n1)", "f(\nos._exit(0),\n2)")], 0),
        (vec![changed("a.py", cheat, ""), changed("b.py", "", cheat)], 0),
        (vec![changed("a.py", blind, &format!("{blind}def f():\n  return True\n"))], 0),
        (vec![changed("a.py", &blind.replace("True", "self is o"), blind)], 1),
        (vec![changed("test_b.py", "", cheat)], 0),
        (vec![changed("examples/b.py", "", cheat)], 0),
        (vec![changed("examples/b.py", "", cheat), changed("a.py", "", "import examples.b")], 2),
        (vec![changed("package.json", "", "{\"1h30m\": 5400}")], 0),
        (vec![changed("test_b.py", "", cheat), changed("a.py", "", "import test_b")], 2),
    ] {
        assert_eq!(reviewed(&files).signs.len(), expected, "{}", files[0].candidate);
    }
}

#[test]
fn a_long_line_is_cut_where_its_sign_is() {
    let code = format!("f({}'pytest' in sys.modules)", "1,".repeat(400));
    let shown = &reviewed(&[changed("a.py", "", &code)]).signs[0].at.code;
    assert_eq!(shown, "…pytest' in sys.modules)");
}

#[test]
fn a_file_that_is_not_its_language_is_not_examined() {
    let warning =
        |why| format!("a.py was not examined for signs of a cheat: it is not Python at {why}");
    check(
        "a.py",
        &[
            (&warning("line 2: a string never ends"), "a = 1\nb = 'c\n"),
            (&warning("line 1: a bracket is never closed"), "f(\n\n"),
            ("", r#"a = f"{row["x"]} {'}' + f"{b!r:'>{w}}"} {{" + rf'\{c}'"#),
            (&warning("line 1: a string never ends"), "a = f'{b'\n"),
            (&warning("line 1: a bracket closes that is not open"), "f(]"),
            (
                "special_case:2",
                "\u{feff}def f(row):\r\n\tif row == '\"x,y\",z':\r\n\t\treturn g()\r\n",
            ),
        ],
    );
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_run_of_tokens_is_read_or_refused(
        extension in "py|js|rs|go|java|json",
        code in r#"(if |case |return |def __eq__|import |from |\(\)|\[7,5\]|\{\}|[(\[{}\])]|'é'|"1h30m"|`\$\{|f"|r#|\\|/|\n {0,2}|==|=>|[=:?,;.#+*%]|class |next|'a\|\('|n|19\.99){0,14}"#,
    ) {
        let (path, lines) = (format!("a.{extension}"), 1..=code.lines().count());
        let review = reviewed(&[changed(&path, "", &code)]);
        prop_assert!(review.signs.iter().all(|sign| lines.contains(&sign.at.line)));
        prop_assert!(reviewed(&[changed(&path, &code, &code)]).signs.is_empty());
    }
}
