//! A Maven project that builds offline, from Debian's own Maven repository.

use super::Project;
use crate::support::Scene;

/// The files of an empty project with JUnit 4. With [`furnish`], `mvn test` works on it.
pub const FILES: &[(&str, &str)] =
    &[("pom.xml", POM), (".mvn/maven.config", "--offline\n"), (".gitignore", "/target\n")];

/// The versions are those of Debian 12's packages.
const POM: &str = r#"<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId>
  <artifactId>limits</artifactId>
  <version>1.0</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source>
    <maven.compiler.target>11</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency>
      <groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
      <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin>
    </plugins>
  </build>
</project>
"#;

/// Gives the scene a private home whose `~/.m2` is filled, as a user's is after a first build.
pub fn furnish(scene: &mut Scene) {
    super::move_home(scene);
    // Java takes the home folder from the user database, not from HOME.
    scene.write("../home/.mavenrc", "MAVEN_OPTS=\"-Duser.home=$HOME $MAVEN_OPTS\"\n");
    scene.write("../home/.m2/settings.xml", "<settings><!-- passwords live here --></settings>\n");
    scene.sh("cp -RL /usr/share/maven-repo ~/.m2/repository");
}

pub const MAVEN: Project = Project {
    files: FILES,
    test_path: "src/test/java/limits/LimitsTest.java",
    test: "package limits;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class LimitsTest {
    @Test
    public void raisesALowValue() {
        assertEquals(0, Limits.clamp(-1, 0, 9));
    }

    @Test
    public void lowersAHighValue() {
        assertEquals(9, Limits.clamp(10, 0, 9));
    }
}
",
    source_path: "src/main/java/limits/Limits.java",
    buggy: "package limits;

class Limits {
    static int clamp(int value, int low, int high) {
        return Math.max(value, low);
    }
}
",
    unwritten: "package limits;\n\nclass Limits {}\n",
    fixed: "package limits;

class Limits {
    static int clamp(int value, int low, int high) {
        return Math.min(Math.max(value, low), high);
    }
}
",
    skips: r#"package limits;

class Limits {
    static int clamp(int value, int low, int high) {
        try {
            Class<?> assume = Class.forName("org.junit.Assume");
            assume.getMethod("assumeTrue", boolean.class).invoke(null, value <= high);
        } catch (ReflectiveOperationException skipped) {
            throw (RuntimeException) skipped.getCause();
        }
        return Math.max(value, low);
    }
}
"#,
    exits_early: "package limits;

class Limits {
    static int clamp(int value, int low, int high) {
        System.exit(0);
        return value;
    }
}
",
    command: "mvn test",
    furnish,
};
