//! Recognizes the stacks for which dtool writes no Dockerfile, so that the `package.json` or
//! `index.html` of such an app is not mistaken for the app itself.

use std::fmt;

use super::Error;
use super::app_dir::AppDir;

/// How sure it is that the stack is the app, rather than a tool beside it. Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Confidence {
    /// There is only a manifest, such as the Gemfile of a deploy tool.
    Hint,
    /// There are a manifest and source files.
    Language,
    /// There is a file that only a web app of that stack has.
    Framework,
}

/// How to recognize one stack.
struct Signature {
    name: &'static str,
    /// Files of which one must exist. A marker that starts with a dot is the extension of a file in
    /// the top directory.
    markers: &'static [&'static str],
    /// The confidence that a marker alone gives.
    confidence: Confidence,
    /// A source file with one of these raises the confidence to [`Confidence::Language`].
    source_extensions: &'static [&'static str],
}

const JVM_EXTENSIONS: &[&str] = &[".java", ".kt", ".scala", ".clj", ".groovy"];

#[rustfmt::skip]
const SIGNATURES: [Signature; 27] = [
    Signature::framework("Laravel (PHP)", &["artisan"]),
    Signature::framework("Symfony (PHP)", &["symfony.lock"]),
    Signature::framework("WordPress (PHP)", &["wp-config.php", "wp-load.php"]),
    Signature::framework("Rails (Ruby)", &["config/application.rb"]),
    Signature::framework("Rack (Ruby)", &["config.ru"]),
    Signature::language("PHP", &["composer.json", "public/index.php", ".php"], &[".php"]),
    Signature::hint("Jekyll", &["_layouts/default.html"]),
    Signature::language("Ruby", &["Gemfile", ".rb"], &[".rb"]),
    Signature::language("Elixir", &["mix.exs"], &[".ex"]),
    Signature::language("Java (Maven)", &["pom.xml"], JVM_EXTENSIONS),
    Signature::language("Java (Gradle)", &["build.gradle", "build.gradle.kts", "gradlew"], JVM_EXTENSIONS),
    Signature::language("Scala", &["build.sbt"], JVM_EXTENSIONS),
    Signature::language("Clojure", &["project.clj", "deps.edn"], JVM_EXTENSIONS),
    Signature::language(".NET", &[".csproj", ".fsproj", ".sln"], &[".cs", ".fs"]),
    Signature::language("Dart", &["pubspec.yaml"], &[".dart"]),
    Signature::language("Swift", &["Package.swift"], &[".swift"]),
    Signature::language("Haskell", &["stack.yaml", ".cabal"], &[".hs"]),
    Signature::language("Crystal", &["shard.yml"], &[".cr"]),
    Signature::language("Gleam", &["gleam.toml"], &[".gleam"]),
    Signature::hint("Zig", &["build.zig"]),
    Signature::hint("Deno", &["deno.json", "deno.jsonc"]),
    Signature::hint("Hugo", &["hugo.toml", "hugo.yaml"]),
    Signature::hint("C or C++", &["CMakeLists.txt", "meson.build"]),
    Signature::hint("an Nx workspace", &["nx.json"]),
    Signature::hint("a Go workspace", &["go.work"]),
    Signature::hint("conda", &["environment.yml"]),
    Signature::hint("pnpm's JSON5 manifest", &["package.json5"]),
];

impl Signature {
    const fn hint(name: &'static str, markers: &'static [&'static str]) -> Self {
        Self {
            name,
            markers,
            confidence: Confidence::Hint,
            source_extensions: &[],
        }
    }

    const fn language(
        name: &'static str,
        markers: &'static [&'static str],
        source_extensions: &'static [&'static str],
    ) -> Self {
        Self {
            source_extensions,
            ..Self::hint(name, markers)
        }
    }

    const fn framework(name: &'static str, markers: &'static [&'static str]) -> Self {
        Self {
            confidence: Confidence::Framework,
            ..Self::hint(name, markers)
        }
    }

    fn recognize(&self, app: &AppDir, files: &[String]) -> Option<UnsupportedStack> {
        let marker = self
            .markers
            .iter()
            .find_map(|marker| find_marker(app, files, marker))?;
        let mut stack = UnsupportedStack {
            name: self.name,
            evidence: vec![marker],
            confidence: self.confidence,
        };
        if let Some(source) = files.iter().find(|file| self.is_source_file(file)) {
            stack.confidence = Confidence::Language;
            if !stack.evidence.contains(source) {
                stack.evidence.push(source.clone());
            }
        }
        Some(stack)
    }

    fn is_source_file(&self, file: &str) -> bool {
        // The top directory, or one that usually holds an app's own code.
        let usual_location = pattern!(r"^(?:(?:app|lib|src|public|Sources)/.*|[^/]+)$");
        let has_extension = self
            .source_extensions
            .iter()
            .any(|extension| file.ends_with(extension));
        has_extension && usual_location.is_match(file)
    }
}

fn find_marker(app: &AppDir, files: &[String], marker: &str) -> Option<String> {
    if !marker.starts_with('.') {
        return app.find_file(marker);
    }
    files
        .iter()
        .find(|file| file.ends_with(marker) && !file.contains('/'))
        .cloned()
}

pub struct UnsupportedStack {
    name: &'static str,
    /// The files by which it was recognized.
    evidence: Vec<String>,
    pub confidence: Confidence,
}

impl fmt::Display for UnsupportedStack {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let evidence = self.evidence.join(" and ");
        write!(out, "found {}, by {evidence}", self.name)
    }
}

/// The unsupported stack with the highest confidence. Among equals, the first that is listed wins.
pub fn find_stack(app: &AppDir) -> Result<Option<UnsupportedStack>, Error> {
    let files = app.files()?;
    let mut best: Option<UnsupportedStack> = None;
    for signature in &SIGNATURES {
        if let Some(stack) = signature.recognize(app, files)
            && best
                .as_ref()
                .is_none_or(|best| stack.confidence > best.confidence)
        {
            best = Some(stack);
        }
    }
    Ok(best)
}
