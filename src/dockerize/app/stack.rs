//! Names the stacks that get no Dockerfile, so that the `package.json` or `index.html` of such an
//! app is not taken for the app.

use std::fmt;

use super::Error;
use super::folder::Folder;

/// How surely the stack is the app, rather than a tool beside it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Weight {
    /// Only a manifest, such as the Gemfile of a deploy tool.
    Hint,
    /// A manifest and source files.
    Language,
    /// A file that only a web app of that stack has.
    Framework,
}

enum Proof {
    Itself(Weight),
    /// Source files with one of these endings make the marker more than a hint.
    Sources(&'static [&'static str]),
}

const FRAMEWORK: Proof = Proof::Itself(Weight::Framework);
const HINT: Proof = Proof::Itself(Weight::Hint);
const JVM: Proof = Proof::Sources(&[".java", ".kt", ".scala", ".clj", ".groovy"]);

/// A marker that starts with a dot is the ending of a file at the top.
#[rustfmt::skip]
const STACKS: [(&str, &[&str], Proof); 27] = [
    ("Laravel (PHP)", &["artisan"], FRAMEWORK),
    ("Symfony (PHP)", &["symfony.lock"], FRAMEWORK),
    ("WordPress (PHP)", &["wp-config.php", "wp-load.php"], FRAMEWORK),
    ("Rails (Ruby)", &["config/application.rb"], FRAMEWORK),
    ("Rack (Ruby)", &["config.ru"], FRAMEWORK),
    ("PHP", &["composer.json", "public/index.php", ".php"], Proof::Sources(&[".php"])),
    ("Jekyll", &["_layouts/default.html"], HINT),
    ("Ruby", &["Gemfile", ".rb"], Proof::Sources(&[".rb"])),
    ("Elixir", &["mix.exs"], Proof::Sources(&[".ex"])),
    ("Java (Maven)", &["pom.xml"], JVM),
    ("Java (Gradle)", &["build.gradle", "build.gradle.kts", "gradlew"], JVM),
    ("Scala", &["build.sbt"], JVM),
    ("Clojure", &["project.clj", "deps.edn"], JVM),
    (".NET", &[".csproj", ".fsproj", ".sln"], Proof::Sources(&[".cs", ".fs"])),
    ("Dart", &["pubspec.yaml"], Proof::Sources(&[".dart"])),
    ("Swift", &["Package.swift"], Proof::Sources(&[".swift"])),
    ("Haskell", &["stack.yaml", ".cabal"], Proof::Sources(&[".hs"])),
    ("Crystal", &["shard.yml"], Proof::Sources(&[".cr"])),
    ("Gleam", &["gleam.toml"], Proof::Sources(&[".gleam"])),
    ("Zig", &["build.zig"], HINT),
    ("Deno", &["deno.json", "deno.jsonc"], HINT),
    ("Hugo", &["hugo.toml", "hugo.yaml"], HINT),
    ("C or C++", &["CMakeLists.txt", "meson.build"], HINT),
    ("an Nx workspace", &["nx.json"], HINT),
    ("a Go workspace", &["go.work"], HINT),
    ("conda", &["environment.yml"], HINT),
    ("pnpm's JSON5 manifest", &["package.json5"], HINT),
];

pub struct Stack {
    name: &'static str,
    evidence: Vec<String>,
    pub weight: Weight,
}

impl fmt::Display for Stack {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "found {}, by {}",
            self.name,
            self.evidence.join(" and ")
        )
    }
}

/// The likeliest of the stacks that the folder shows.
pub fn find(app: &Folder) -> Result<Option<Stack>, Error> {
    let files = app.files()?;
    let marked = |marker: &&str| match marker.starts_with('.') {
        true => (files
            .iter()
            .find(|it| it.ends_with(marker) && !it.contains('/')))
        .cloned(),
        false => app.find(marker),
    };
    let own_code = pattern!(r"^(?:(?:app|lib|src|public|Sources)/.*|[^/]+)$");
    let stacks = STACKS.iter().filter_map(|(name, markers, proof)| {
        let marker = markers.iter().find_map(marked)?;
        let (weight, source) = match proof {
            Proof::Itself(weight) => (*weight, None),
            Proof::Sources(endings) => {
                let is_source = |file: &&String| {
                    endings.iter().any(|it| file.ends_with(it)) && own_code.is_match(file)
                };
                let source = files.iter().find(is_source).cloned();
                (
                    source.as_ref().map_or(Weight::Hint, |_| Weight::Language),
                    source,
                )
            }
        };
        let mut evidence = Vec::from_iter([marker].into_iter().chain(source));
        evidence.dedup();
        Some(Stack {
            name,
            evidence,
            weight,
        })
    });
    Ok(stacks.reduce(|best, next| {
        if next.weight > best.weight {
            next
        } else {
            best
        }
    }))
}
