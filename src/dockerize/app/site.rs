//! Static sites: detects a directory of ready-made pages, and writes the nginx stage that serves
//! them. The Node detector uses the same stage for the output of a bundler.

use std::path::Path;

use super::app_dir::AppDir;
use super::command::to_argv;
use super::dockerfile::Dockerfile;
use super::path::{file_name, parent};
use super::{AppType, BuildPlan, DeclineReason, Detection, Error};

pub const NGINX_IMAGE: &str = "nginx:1.30-alpine";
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
    /// The path of the index page. Its directory is served.
    index: String,
}

pub fn detect(app: &AppDir) -> Result<Option<Detection>, Error> {
    let Some(index) = app.find_first_file(&INDEX_PAGES) else {
        return Ok(None);
    };
    let plan = match check_servable(app, app.files()?, &index) {
        Ok(()) => BuildPlan::Site(SiteBuild {
            index: index.clone(),
        }),
        Err(reason) => BuildPlan::Declined(reason),
    };
    Ok(Some(Detection {
        app_type: AppType::Static,
        entry_point: Some(index),
        manifest: None,
        port: Some(DEFAULT_PORT),
        workspace_root: None,
        notes: Vec::new(),
        plan,
    }))
}

/// Declines a site whose files cannot be served as they are.
fn check_servable(app: &AppDir, files: &[String], index: &str) -> Result<(), DeclineReason> {
    // Front matter, a bundler's placeholder, or a script in TypeScript.
    let needs_build = pattern!(
        r#"^---\n|%PUBLIC_URL%|<%= *(BASE_URL|htmlWebpackPlugin)|<script[^>]*\ssrc=["'][^"':]+\.tsx?["']"#
    );
    if app.file_matches(index, needs_build) {
        return Err(format!(
            "{index} is a source for a build, and no known build makes the site"
        ));
    }
    let server_side_page = pattern!(r"\.(php|aspx?|jsp|erb)$");
    let mut served = files
        .iter()
        .filter(|file| Path::new(file).starts_with(parent(index)));
    if let Some(file) = served.find(|file| server_side_page.is_match(file)) {
        return Err(format!(
            "{file} needs a server, and nginx would hand out its source"
        ));
    }
    if let Some(file) = app.find_first_file(&["Staticfile.auth", ".htpasswd"]) {
        return Err(format!(
            "{file} guards the site, and nginx would serve it to anyone"
        ));
    }
    Ok(())
}

impl SiteBuild {
    pub fn render(&self, dockerfile: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let dir = match parent(&self.index) {
            "" => ".",
            dir => dir,
        };
        let stage = NginxStage {
            image: &dockerfile.base_image_or(NGINX_IMAGE.to_owned()),
            source_stage: None,
            source_dir: dir,
            index: file_name(&self.index),
            base_path: None,
            routing: Routing::MultiPage,
        };
        stage.render(dockerfile, port)
    }
}

/// How nginx answers a path that has no file.
#[derive(Debug, Clone, Copy)]
pub enum Routing {
    /// With the file `PATH.html`, or else with 404.
    MultiPage,
    /// With the index page, whose script does the routing.
    SinglePage,
}

/// A final stage that serves a directory with nginx.
pub struct NginxStage<'a> {
    pub image: &'a str,
    /// The stage that holds the files, or `None` for the build context.
    pub source_stage: Option<&'a str>,
    pub source_dir: &'a str,
    pub index: &'a str,
    /// The URL path under which the pages expect their files, if that is not the root.
    pub base_path: Option<&'a str>,
    pub routing: Routing,
}

impl NginxStage<'_> {
    pub fn render(&self, dockerfile: &mut Dockerfile, port: Option<u16>) -> Result<(), Error> {
        let port = port.unwrap_or(DEFAULT_PORT);
        dockerfile.stage(self.image, None)?;
        self.write_config(dockerfile, port)?;
        let copy_flags = match self.source_stage {
            Some(stage) => format!("--from={stage} --chown=nginx:nginx"),
            None => "--chown=nginx:nginx".to_owned(),
        };
        dockerfile.copy(&copy_flags, &[self.source_dir, "/srv/www"])?;
        if let Some(base) = self.base_path {
            dockerfile.copy(&copy_flags, &[self.source_dir, &format!("/srv/www/{base}")])?;
        }
        dockerfile.line("USER nginx")?;
        dockerfile.expose_and_cmd(Some(port), &to_argv(&["nginx", "-g", "daemon off;"]))
    }

    fn write_config(&self, dockerfile: &mut Dockerfile, port: u16) -> Result<(), Error> {
        let index = self.index;
        let fallback = match self.routing {
            Routing::MultiPage => "$uri.html $uri/ =404",
            Routing::SinglePage => "$uri/ /index.html",
        };
        dockerfile.line("# nginx runs unprivileged, so all that it writes goes to /tmp.")?;
        dockerfile.continued_lines(&[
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
        ])
    }
}
