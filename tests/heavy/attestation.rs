//! The Statement of `verify --sign`, as in-toto's own library reads it.

use crate::support::Rows;

const VALIDATE: &str = r#"
import base64, json, sys
from google.protobuf.json_format import Parse
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.statement import Statement

payload = base64.b64decode(json.load(open("attestation.json"))["payload"]).decode()
parsed = Parse(payload.replace(*sys.argv[1:]), statement_pb2.Statement())
Statement.copy_from_pb(parsed).validate()
print(parsed.subject[0].digest["gitTree"], parsed.predicate["verdict"]["verdict"])
"#;

#[test]
fn in_toto_attestation_accepts_the_statement() {
    let rows = Rows::shell().signed();
    let verdict = rows.seal(&["show", "--json"]).exits(0).json();
    rows.write("../validate.py", VALIDATE);
    let evidence = verdict["evidence_dir"].as_str().unwrap().as_ref();
    let validate =
        |swap: &str| rows.try_sh(evidence, &format!("python $OUTSIDE/validate.py {swap}"));
    validate("x x")
        .exits(0)
        .says(&format!("{} pass", verdict["candidate"]["tree"].as_str().unwrap()));
    validate("Statement/v1 Statement/v9").exits(1);
}
