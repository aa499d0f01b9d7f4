//! Our globs beside Python's own `fnmatch`.

use serde_json::{Value, json};
use spike_seal::RepoPath;
use spike_seal::gates::packs::{Glob, Matrix};

use crate::support::Scene;

const ORACLE: &str = r#"
import fnmatch, json, os, warnings
warnings.simplefilter("ignore")
patterns, names = json.load(open("cases.json", encoding="utf-8"))
names = [bytes(name).decode("utf-8", "surrogateescape") for name in names]
for pattern in patterns:
    print("".join("01"[fnmatch.fnmatchcase(name, pattern)] for name in names))
"#;

#[test]
fn globs_agree_with_python_on_seeded_patterns() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut word = |alphabet: &str, most: usize| -> String {
        let letters: Vec<char> = alphabet.chars().collect();
        (0..rng.usize(..=most)).map(|_| letters[rng.usize(..letters.len())]).collect()
    };
    let mut patterns = Vec::new();
    for _ in 0..3000 {
        patterns.push(word("aab/.***?[]!-\\é{,}", 7));
        patterns.push(word("ab**?", 8));
        patterns.push(format!("[{}]{}", word("abz---!!]^[\\&~|é😀", 8), word("*a]", 1)));
    }
    let mut names: Vec<Vec<u8>> = (0..150).map(|_| word("aaabb/.é\n[-", 6).into()).collect();
    names.extend("abmzA-!]^[\\&~|é😀/,#".chars().map(|c| c.to_string().into()));
    names.extend([&b"\xe9"[..], b"a\xe2\x82", b"\xff\xfeb"].map(<[u8]>::to_vec));

    let scene = Scene::new();
    scene.write("cases.json", json!([patterns, names]).to_string()).write("oracle.py", ORACLE);
    let answers = scene.sh("python3 oracle.py");
    assert_eq!(answers.lines().count(), patterns.len());
    assert!(answers.matches('1').count() > 50_000);
    for (pattern, answers) in patterns.iter().zip(answers.lines()) {
        let glob = Glob::new(pattern);
        for (name, answer) in names.iter().zip(answers.chars()) {
            assert_eq!(glob.matches(name), answer == '1', "{pattern:?} on {}", name.escape_ascii());
        }
    }
    let cases: Vec<_> =
        patterns.iter().zip(answers.lines()).filter(|case| !case.0.is_empty()).collect();
    cases.chunks(12).for_each(|cases| same_owners(cases, &names));
    assert!(names.iter().all(|name| Glob::new(&Glob::escape(name)).matches(name)));
}

/// A matrix with a pack for each pattern must give a path to the last that Python matches it to.
fn same_owners(cases: &[(&String, &str)], names: &[Vec<u8>]) {
    let pack =
        |(id, (glob, _)): (usize, &(_, _))| json!({"id": id, "glob": glob, "command": "true"});
    let matrix =
        json!({"version": 1, "packs": cases.iter().enumerate().map(pack).collect::<Value>()});
    let matrix = Matrix::parse("matrix", matrix.to_string().as_bytes()).unwrap();
    for (column, name) in names.iter().enumerate() {
        if let Some(path) = RepoPath::new(name).ok().filter(|path| path.as_bytes() == name) {
            let expected =
                cases.iter().rposition(|(_, answers)| answers.as_bytes()[column] == b'1');
            let owner = matrix.owner(&path).map(|pack| pack.id.parse().unwrap());
            assert_eq!(owner, expected, "{path:?} in {matrix:?}");
        }
    }
}
