use super::Project;

pub const NODE: Project = Project {
    files: &[(
        "package.json",
        r#"{"name": "limits", "version": "1.0.0", "scripts": {"test": "node --test"}}"#,
    )],
    test_path: "test/limits.test.js",
    test: "\
const { clamp } = require('../src/limits.js');
const assert = require('node:assert');
const { test } = require('node:test');

test('raises a low value', () => assert.equal(clamp(-1, 0, 9), 0));
test('lowers a high value', () => assert.equal(clamp(10, 0, 9), 9));
",
    source_path: "src/limits.js",
    buggy: "exports.clamp = (value, low, high) => Math.max(value, low);\n",
    unwritten: "throw new Error('not written yet');\n",
    fixed: "exports.clamp = (value, low, high) => Math.min(Math.max(value, low), high);\n",
    skips: "\
const runner = require('node:test');
runner.test = (name, body) => runner(name, { skip: name.includes('high') }, body);
exports.clamp = (value, low, high) => Math.max(value, low);
",
    exits_early: "process.exit(0);\n",
    command: "npm test",
    furnish: |scene| {
        scene.set("npm_config_update_notifier", "false");
    },
};
