//! Static files, served by nginx.

use std::path::Path;

use super::dockerfile::Dockerfile;
use super::folder::Folder;
use super::path::{file_name, parent};
use super::{AppType, Detection, Error, Reason, start};

pub const IMAGE: &str = "nginx:1.30-alpine";
pub const DEFAULT_PORT: u16 = 8080;

const INDEX_PAGES: [&str; 9] = [
    "index.html",
    "index.htm",
    "public/index.html",
    "dist/index.html",
    "build/index.html",
    "_site/index.html",
    "site/index.html",
    "www/index.html",
    "html/index.html",
];

#[derive(Debug, Clone)]
pub struct SiteBuild {
    index: String,
}

/// What a path with no file behind it gets.
#[derive(Debug, Clone, Copy)]
pub enum Routing {
    NotFound,
    SinglePage,
}

pub struct Site<'a> {
    pub image: &'a str,
    /// The stage that holds the files, or none for the build context.
    pub stage: Option<&'a str>,
    pub folder: &'a str,
    pub index: &'a str,
    /// The path that the pages expect their files under, if not the root.
    pub base: Option<&'a str>,
    pub routing: Routing,
}

pub fn detect(app: &Folder) -> Result<Option<Detection>, Error> {
    let Some(index) = app.find_any(&INDEX_PAGES) else {
        return Ok(None);
    };
    let plan = match obstacle(app, &index)? {
        Some(reason) => super::Blueprint::Impossible(reason),
        None => super::Blueprint::Site(SiteBuild {
            index: index.clone(),
        }),
    };
    Ok(Some(Detection {
        app_type: AppType::Static,
        entry_point: Some(index),
        dependencies: None,
        port: Some(DEFAULT_PORT),
        workspace_root: None,
        notes: Vec::new(),
        plan,
    }))
}

/// Why the files cannot be served as they are.
fn obstacle(app: &Folder, index: &str) -> Result<Option<Reason>, Error> {
    let page = app.skim(index);
    let unbuilt = pattern!(
        r#"^---\n|%PUBLIC_URL%|<%= *(BASE_URL|htmlWebpackPlugin)|<script[^>]*\ssrc=["'][^"':]+\.tsx?["']"#
    );
    let is_served = |file: &&String| Path::new(file).starts_with(parent(index));
    let server_page = pattern!(r"\.(php|aspx?|jsp|erb)$");
    let mut served = app.files()?.iter().filter(is_served);
    Ok(if unbuilt.is_match(&page) {
        Some(format!(
            "{index} is a source for a build, and no known build makes the site"
        ))
    } else if let Some(file) = served.find(|file| server_page.is_match(file)) {
        Some(format!(
            "{file} needs a server, and nginx would hand out its source"
        ))
    } else {
        app.find_any(&["Staticfile.auth", ".htpasswd"])
            .map(|file| format!("{file} guards the site, and nginx would serve it to anyone"))
    })
}

impl SiteBuild {
    pub fn render(&self, file: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let site = Site {
            image: &file.image(IMAGE.to_owned()),
            stage: None,
            folder: Some(parent(&self.index))
                .filter(|it| !it.is_empty())
                .unwrap_or("."),
            index: file_name(&self.index),
            base: None,
            routing: Routing::NotFound,
        };
        site.render(file, port)
    }
}

impl Site<'_> {
    pub fn render(&self, file: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let port = port.unwrap_or(DEFAULT_PORT);
        let index = self.index;
        let fallback = match self.routing {
            Routing::NotFound => "$uri.html $uri/ =404",
            Routing::SinglePage => "$uri/ /index.html",
        };
        file.stage(self.image, None)?;
        file.line("# nginx runs unprivileged, so all that it writes goes to /tmp.")?;
        file.lines(&[
            r"RUN printf '%s\n'",
            "'worker_processes auto; pid /tmp/nginx.pid; error_log stderr; events {}'",
            "'http {'",
            "'  include mime.types; types { text/javascript mjs; }'",
            "'  access_log /dev/stdout; server_tokens off; absolute_redirect off; sendfile on;'",
            "'  gzip on; gzip_types text/css application/javascript application/json image/svg+xml;'",
            "'  client_body_temp_path /tmp/body; proxy_temp_path /tmp/proxy;'",
            "'  fastcgi_temp_path /tmp/fastcgi; uwsgi_temp_path /tmp/uwsgi; scgi_temp_path /tmp/scgi;'",
            "'  server {'",
            &format!("'    listen {port}; root /srv/www; index {index};'"),
            r"'    location ~ /\.(?!well-known/) { return 404; }'",
            &format!("'    location / {{ try_files $uri {fallback}; }}'"),
            "'  }'",
            "'}' > /etc/nginx/nginx.conf",
        ])?;
        let from = self.stage.map(|stage| format!("--from={stage} "));
        let flags = format!("{}--chown=nginx:nginx", from.unwrap_or_default());
        file.copy(&flags, &[self.folder, "/srv/www"])?;
        if let Some(base) = self.base {
            file.copy(&flags, &[self.folder, &format!("/srv/www/{base}")])?;
        }
        file.line("USER nginx")?;
        file.start(Some(port), &start::words(&["nginx", "-g", "daemon off;"]))
    }
}
