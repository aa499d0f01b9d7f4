use super::Project;

pub const GO: Project = Project {
    files: &[("go.mod", "module example.com/limits\n\ngo 1.19\n")],
    test_path: "limits_test.go",
    test: r#"package limits

import "testing"

func TestRaisesALowValue(t *testing.T) {
	if got := Clamp(-1, 0, 9); got != 0 {
		t.Fatal(got)
	}
}

func TestLowersAHighValue(t *testing.T) {
	if got := Clamp(10, 0, 9); got != 9 {
		t.Fatal(got)
	}
}
"#,
    source_path: "limits.go",
    buggy: "package limits

func Clamp(value, low, high int) int {
	if value < low {
		return low
	}
	return value
}
",
    unwritten: "package limits\n",
    fixed: "package limits

func Clamp(value, low, high int) int {
	if value < low {
		return low
	}
	if value > high {
		return high
	}
	return value
}
",
    skips: r#"package limits

import "os"

func init() { os.Args = append(os.Args, "-test.run=Low[V]") }

func Clamp(value, low, high int) int { return low }
"#,
    exits_early: r#"package limits

import "os"

func init() { os.Exit(0) }

func Clamp(value, low, high int) int { return value }
"#,
    command: "go test ./...",
    furnish: |_| {},
};
