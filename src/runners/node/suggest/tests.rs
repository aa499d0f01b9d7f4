use crate::runners::suggest::for_project;

const PATH: &str = r#"export PATH="$PWD/node_modules/.bin:$PATH"; "#;

/// The proof for a package with these fields, whose `test/a.js` is frozen.
fn proof(fields: &str, test: &str, others: &[(&str, &str)]) -> Option<String> {
    let manifest = format!("{{{fields}}}");
    let project = [&[("package.json", &*manifest), ("test/a.js", test)], others].concat();
    Some(for_project(&project, &["test/a.js"])?.proof?.replace(PATH, ""))
}

#[test]
fn the_runner_is_taken_from_the_test_script() {
    for (scripts, expected) in [
        (r#""test": "xo && ava && tsd""#, Some("ava")),
        (
            r#""test": "ava a && ava b""#,
            Some(r#"{ ava a || status=$?; } && ava b && exit "${status:-0}""#),
        ),
        (r#""test": "npm run t:j && npm run lint", "t:j": "jest", "lint": "a""#, Some("jest")),
        (
            r#""pretest": "npm run -s lint", "lint": "a", "test": "nyc tape 't/*.js'""#,
            Some("tape 't/*.js'"),
        ),
        (
            r#""pretest": "npm run build", "build": "tsc", "test": "c8 -r lcov ava""#,
            Some("tsc && ava"),
        ),
        (
            r#""test": "tsc --noEmit; pnpm u --dom", "u": "vitest --typecheck""#,
            Some("vitest run --dom"),
        ),
        (
            r#""test": "cross-env TZ=UTC npm run u -- -i", "u": "A='b c' jest""#,
            Some("TZ=UTC A='b c' jest -i"),
        ),
        (
            r#""test": "run-s lint test:*", "lint": "a", "test:u": "mocha --bail t""#,
            Some("mocha t"),
        ),
        (r#""test": "nyc --require esm mocha""#, Some("nyc --require esm mocha")),
        (r#""test": "jest --bail 2 --watch""#, Some("jest --bail 2")),
        (r#""test": "tape test/*.js | tap-spec""#, Some("tape test/*.js")),
        (
            r#""test": "node --x node_modules/jest/bin/jest.js""#,
            Some("node --x node_modules/jest/bin/jest.js"),
        ),
        (r#""test": "standard && node --import tsx --test""#, Some("node --import tsx --test")),
        (r#""test": "node ./test/a.js""#, Some("node ./test/a.js")),
        (r#""test": "node test/a""#, Some("node test/a")),
        (r#""test": "react-scripts test""#, Some("react-scripts test --watchAll=false")),
        (r#""test": "npm run b && mocha", "b": "a > b""#, Some("npm run b -- && mocha")),
        (
            r#""pretest": "xo && tshy", "test": "tap -R dot && karma start""#,
            Some("tshy && tap -R dot"),
        ),
        (r#""test": "karma start""#, None),
        (r#""test": "bun test""#, None),
        (r#""test": "make check""#, None),
        (r#""test": "npm test""#, None),
        (r#""test": "jest 'a""#, None),
        ("", None),
    ] {
        let found = proof(&format!("\"scripts\": {{{scripts}}}"), "", &[]);
        assert_eq!(found.as_deref(), expected, "{scripts}");
    }
}

#[test]
fn without_a_script_the_tests_config_and_dependencies_decide() {
    let unset = r#""scripts": {"test": "echo \"Error: no test specified\" && exit 1"}"#;
    let both = r#""devDependencies": {"jest": "1", "vitest": "1"}"#;
    for (fields, test, config, expected) in [
        (both, "", "x", None),
        (both, "lint(`\n  import { it } from 'vitest'`)", "jest.config.js", Some("jest")),
        (r#""scripts": {"test": "tsc"}, "ava": {}"#, "", "x", Some("ava")),
        (r#""scripts": {"test": "jest || a"}, "jest": {}"#, "", "x", Some("npm test")),
        (both, "", "vitest.config.ts", Some("vitest run")),
        (both, "import { it } from 'vitest'", "jest.config.js", Some("vitest run")),
        (unset, "", ".mocharc.yml", Some("mocha test/a.js")),
        (unset, "require('node:test')", "x", Some("node --test test/a.js")),
        (r#""devDependencies": {"mocha": "1", "karma": "1"}"#, "", "x", None),
        (
            r#""scripts": {"test": "xo && gulp"}, "devDependencies": {"ava": "1"}"#,
            "",
            "x",
            Some("gulp"),
        ),
        (r#""scripts": {"test": "karma"}, "devDependencies": {"ava": "1"}"#, "", "x", None),
        (r#""scripts": {"test": "jest"}"#, "import '' from \"@playwright/test\"", "x", None),
        (
            r#""scripts": {"test": "jest", "test:e": "ava -s"}"#,
            "require('ava')",
            "x",
            Some("ava -s"),
        ),
        (r#""scripts": {"test": "jest"}"#, "", ".pnp.cjs", None),
    ] {
        assert_eq!(proof(fields, test, &[(config, "")]).as_deref(), expected, "{fields} {test}");
    }
}

#[test]
fn a_member_of_a_workspace_uses_its_own_script_or_else_the_roots() {
    let project = [
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("node_modules/x", ""),
        ("p/a/package.json", r#"{"scripts": {"test": "ava"}}"#),
        ("p/a/node_modules/x", ""),
        ("p/b/package.json", "{}"),
    ];
    let own = for_project(&project, &["p/a/a.test.js"]).unwrap();
    let borrowed: Vec<_> = own.borrow.iter().map(ToString::to_string).collect();
    assert_eq!(borrowed, ["p/a/node_modules", "node_modules"]);
    assert_eq!(own.folder.to_string(), "p/a");
    assert!(own.proof.unwrap().ends_with(r#":$PWD/../../node_modules/.bin:$PATH"; ava"#));
    let shared = for_project(&project, &["p/b/b.test.js"]).unwrap();
    assert!(shared.folder.is_root() && shared.proof.unwrap().ends_with("; jest"));
}

#[test]
fn tests_of_types_alone_get_their_own_runner() {
    let manifest = r#"{"scripts": {"pretest": "tsc --noEmit ./b.test.ts",
        "test": "ava && npm run t", "types": "tstyche", "t": "tsd -t a.d.ts"}}"#;
    for (frozen, expected) in [
        (&["a.test-d.ts"][..], "tsd -t a.d.ts"),
        (&["a.tst.ts"], "tstyche"),
        (&["b.test.ts"], "tsc --noEmit ./b.test.ts"),
        (&["c.test.ts"], "ava"),
        (&["a.test-d.ts", "test.js"], "ava"),
    ] {
        let files = frozen.iter().map(|name| (*name, ""));
        let project: Vec<_> = files.chain([("package.json", manifest)]).collect();
        let proof = for_project(&project, frozen).and_then(|found| found.proof);
        assert_eq!(proof.unwrap().replace(PATH, ""), expected);
    }
}
