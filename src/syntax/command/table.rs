//! Every verb that dtool knows, with its aliases, flags, route and view. Unknown means refused.
//!
//! A flag is written `long|other-long,s=`: its names, its letter, and `=` when it takes a value.

use futures_util::FutureExt;

use super::route::Content::*;
use super::route::Lifecycle;
use super::route::ObjectKind::*;
use super::route::Route::*;
use super::verb::{Operands, Verb, verb};
use crate::verbs::{inspect, lists, swarm, system};

const NONE: Operands = Operands::Between(0, 0);
const ONE: Operands = Operands::Between(1, 1);
const TWO: Operands = Operands::Between(2, 2);
const OPTIONAL: Operands = Operands::Between(0, 1);
const ANY: Operands = Operands::Between(0, usize::MAX);
const SOME: Operands = Operands::Between(1, usize::MAX);

const LIST: &str = "filter,f= format= quiet,q";
const FORMAT: &str = "format,f=";
const LOGS: &str = "follow,f since= tail,n= timestamps,t";
const STOP: &str = "signal,s= timeout|time,t=";
const PRUNE: &str = "filter= force,f";
const TRANSFER: &str = "all-tags,a disable-content-trust platform= quiet,q";
const EXEC: &str = "detach,d env,e= interactive,i privileged tty,t user,u= workdir,w=";
const RESOURCES: &str = "blkio-weight= cpu-period= cpu-quota= cpu-rt-period= cpu-rt-runtime= cpu-shares,c= cpus= \
    cpuset-cpus= cpuset-mems= memory,m= memory-reservation= memory-swap= pids-limit= restart=";
const CREATE: &str = "add-host= annotation= attach,a= blkio-weight-device= cap-add= cap-drop= cgroup-parent= \
    cgroupns= cidfile= cpu-count= cpu-percent= device= device-cgroup-rule= device-read-bps= device-read-iops= \
    device-write-bps= device-write-iops= disable-content-trust dns= dns-option|dns-opt= dns-search= domainname= \
    entrypoint= env,e= env-file= expose= gpus= group-add= health-cmd= health-interval= health-retries= \
    health-start-interval= health-start-period= health-timeout= hostname,h= init interactive,i io-maxbandwidth= \
    io-maxiops= ip= ip6= ipc= isolation= kernel-memory= label,l= label-file= link= link-local-ip= log-driver= \
    log-opt= mac-address= memory-swappiness= mount= name= network|net= network-alias|net-alias= no-healthcheck \
    oom-kill-disable oom-score-adj= pid= platform= privileged publish,p= publish-all,P pull= quiet,q read-only rm \
    runtime= security-opt= shm-size= stop-signal= stop-timeout= storage-opt= sysctl= tmpfs= tty,t ulimit= \
    use-api-socket user,u= userns= uts= volume,v= volume-driver= volumes-from= workdir,w=";
const BUILD: &str = "add-host= allow= annotation= attest= build-arg= build-context= cache-from= cache-to= call= \
    cgroup-parent= check file,f= force-rm iidfile= label= load metadata-file= network= no-cache no-cache-filter= \
    output,o= platform= progress= provenance= pull push quiet,q rm sbom= secret= shm-size= ssh= tag,t= target= ulimit=";
const COMPOSE_CREATE: &str =
    "build force-recreate no-build no-recreate pull= quiet-pull remove-orphans scale= yes,y";

/// The flags between `compose` and its verb.
pub(super) const COMPOSE_GLOBAL: &str = "ansi= compatibility env-file= file,f= parallel= profile= progress= project-directory= project-name,p=";

#[rustfmt::skip]
pub static VERBS: &[Verb] = &[
    verb("ps|container ls|container ps|container list", Show(Names), NONE, &[LIST, "all,a last,n= latest,l no-trunc size,s"])
        .terse(|call| lists::containers(call).boxed()),
    verb("images|image ls|image list", Show(Names), OPTIONAL, &[LIST, "all,a digests no-trunc tree"])
        .terse(|call| lists::images(call).boxed()),
    verb("network ls|network list", Show(Names), NONE, &[LIST, "no-trunc"])
        .terse(|call| lists::networks(call).boxed()),
    verb("volume ls|volume list", Show(Names), NONE, &[LIST])
        .terse(|call| lists::volumes(call).boxed()),
    verb("inspect", Inspect(None), SOME, &[FORMAT, "size,s type="]),
    verb("container inspect", Inspect(Some(Container)), SOME, &[FORMAT, "size,s"]),
    verb("image inspect", Inspect(Some(Image)), SOME, &[FORMAT, "platform="]),
    verb("network inspect", Inspect(Some(Network)), SOME, &[FORMAT, "verbose,v"]),
    verb("volume inspect", Inspect(Some(Volume)), SOME, &[FORMAT]),
    verb("stats|container stats", Show(Names), ANY, &["all,a format= no-stream no-trunc"])
        .terse(|call| system::stats(call).boxed()),
    verb("top|container top", Show(Anything), Operands::ThenCommand(1), &[])
        .terse(|call| inspect::top(call).boxed()),
    verb("port|container port", Show(Anything), Operands::Between(1, 2), &[])
        .terse(|call| inspect::ports(call).boxed()),
    verb("diff|container diff", Show(Anything), ONE, &[])
        .terse(|call| inspect::diff(call).boxed()),
    verb("history|image history", Show(Anything), ONE, &["format= human,H no-trunc platform= quiet,q"])
        .terse(|call| inspect::history(call).boxed()),
    verb("events|system events", Show(Anything), NONE, &["filter,f= format= since= until="])
        .terse(|call| system::events(call).boxed()),
    verb("info|system info", Show(Names), NONE, &[FORMAT])
        .terse(|call| system::info(call).boxed()),
    verb("version", Show(Names), NONE, &[FORMAT])
        .terse(|call| system::version(call).boxed()),
    verb("system df", Show(Anything), NONE, &["format= verbose,v"]),
    verb("wait|container wait", Wait, SOME, &[]),
    verb("logs|container logs", Logs, ONE, &[LOGS, "details until="]),
    verb("why", Why, ANY, &[]),
    verb("output", Output, ONE, &[]),
    verb("help", Help, ANY, &[]),
    verb("--version|-v", Client, NONE, &[]),
    verb("context ls|context list", Client, NONE, &["format= quiet,q"]),
    verb("context show", Client, NONE, &[]),
    verb("buildx version", Client, NONE, &[]),

    verb("start|container start", Switch(Lifecycle::Start), SOME, &["attach,a interactive,i"]),
    verb("stop|container stop", Switch(Lifecycle::Stop), SOME, &[STOP]),
    verb("restart|container restart", Switch(Lifecycle::Restart), SOME, &[STOP]),
    verb("pause|container pause", Switch(Lifecycle::Pause), SOME, &[]),
    verb("unpause|container unpause", Switch(Lifecycle::Unpause), SOME, &[]),
    verb("run|container run", Run, Operands::ThenCommand(1), &[CREATE, RESOURCES, "detach,d detach-keys= sig-proxy"]),
    verb("create|container create", Run, Operands::ThenCommand(1), &[CREATE, RESOURCES]),
    verb("exec|container exec", Exec, Operands::ThenCommand(2), &[EXEC, "detach-keys= env-file="]),
    verb("cp|container cp", Copy, TWO, &["archive,a follow-link,L quiet,q"]),
    verb("rename|container rename", Adjust, TWO, &[]),
    verb("update|container update", Adjust, SOME, &[RESOURCES]),
    verb("build|image build|builder build|buildx build|buildx b", Build, ONE, &[BUILD]),
    verb("pull|image pull", Fetch, ONE, &[TRANSFER]),
    verb("push|image push", Push, ONE, &[TRANSFER]),
    verb("tag|image tag", Fetch, TWO, &[]),
    verb("network create", Make, ONE, &["attachable aux-address= config-from= config-only driver,d= gateway= ingress internal \
        ip-range= ipam-driver= ipam-opt= ipv4 ipv6 label= opt,o= scope= subnet="]),
    verb("network connect", Adjust, TWO, &["alias= driver-opt= gw-priority= ip= ip6= link= link-local-ip="]),
    verb("network disconnect", Adjust, TWO, &["force,f"]),
    verb("volume create", Make, OPTIONAL, &["driver,d= label= name= opt,o="]),

    verb("rm|container rm|container remove", Remove(Container), SOME, &["force,f volumes,v"]),
    verb("kill|container kill", Kill, SOME, &["signal,s="]),
    verb("rmi|image rm|image rmi|image remove", Remove(Image), SOME, &["force,f no-prune"]),
    verb("volume rm|volume remove", Remove(Volume), SOME, &["force,f"]),
    verb("network rm|network remove", Remove(Network), SOME, &["force,f"]),
    verb("container prune", Prune(&[Container]), NONE, &[PRUNE]),
    verb("image prune", Prune(&[Image]), NONE, &[PRUNE, "all,a"]),
    verb("volume prune", Prune(&[Volume]), NONE, &[PRUNE, "all,a"]),
    verb("network prune", Prune(&[Network]), NONE, &[PRUNE]),
    verb("builder prune|buildx prune", Prune(&[BuildCache]), NONE, &[PRUNE, "all,a verbose"]),
    verb("system prune", Prune(&[Container, Network, Image, BuildCache]), NONE, &[PRUNE, "all,a volumes"]),

    verb("compose ps", Show(Names), ANY, &["all,a filter= format= no-trunc orphans quiet,q services status="])
        .terse(|call| lists::compose_containers(call).boxed()),
    verb("compose logs", Logs, ANY, &[LOGS, "index= no-color no-log-prefix until="]),
    verb("compose stats", Show(Names), OPTIONAL, &["all,a format= no-stream no-trunc"])
        .terse(|call| system::stats(call).boxed()),
    verb("compose top", Show(Anything), ANY, &[]),
    verb("compose images", Show(Anything), ANY, &["format= quiet,q"]),
    verb("compose port", Show(Anything), TWO, &["index= protocol="]),
    verb("compose ls", Show(Names), NONE, &["all,a filter= format= quiet,q"])
        .terse(|call| lists::projects(call).boxed()),
    verb("compose version|compose --version", Client, NONE, &[FORMAT, "short"]),
    verb("compose config|compose convert", ComposeConfig, ANY, &["environment format= hash= images models networks no-consistency \
        no-env-resolution no-interpolate no-normalize no-path-resolution output,o= profiles quiet,q services variables volumes"]),
    verb("compose up", ComposeUp, ANY, &[COMPOSE_CREATE, "abort-on-container-exit abort-on-container-failure always-recreate-deps \
        attach= attach-dependencies detach,d exit-code-from= no-attach= no-color no-deps no-log-prefix no-start quiet-build \
        renew-anon-volumes,V timeout,t= timestamps wait wait-timeout="]),
    verb("compose create", ComposeUp, ANY, &[COMPOSE_CREATE]),
    verb("compose run", ComposeRun, Operands::ThenCommand(1), &["build cap-add= cap-drop= detach,d entrypoint= env,e= env-from-file= \
        interactive,i label,l= name= no-TTY|no-tty,T no-deps publish,p= pull= quiet,q quiet-build quiet-pull remove-orphans rm \
        service-ports,P tty,t use-aliases user,u= volume,v= workdir,w="]),
    verb("compose exec", Exec, Operands::ThenCommand(2), &[EXEC, "index= no-TTY|no-tty,T"]),
    verb("compose build", Build, ANY, &["build-arg= check memory,m= no-cache parallel progress= provenance= pull push quiet,q sbom= ssh= \
        with-dependencies"]),
    verb("compose pull", Fetch, ANY, &["ignore-buildable ignore-pull-failures include-deps policy= quiet,q"]),
    verb("compose push", Push, ANY, &["ignore-push-failures include-deps quiet,q"]),
    verb("compose start", Switch(Lifecycle::Start), ANY, &[]),
    verb("compose stop", Switch(Lifecycle::Stop), ANY, &["timeout,t="]),
    verb("compose restart", Switch(Lifecycle::Restart), ANY, &["no-deps timeout,t="]),
    verb("compose pause", Switch(Lifecycle::Pause), ANY, &[]),
    verb("compose unpause", Switch(Lifecycle::Unpause), ANY, &[]),
    verb("compose down", ComposeDown, ANY, &["remove-orphans rmi= timeout,t= volumes,v"]),
    verb("compose rm", Remove(Container), ANY, &["force,f stop,s volumes,v"]),
    verb("compose kill", Kill, ANY, &["remove-orphans signal,s="]),

    verb("service ls|service list", Show(Anything), NONE, &[LIST])
        .terse(|call| swarm::services(call).boxed()),
    verb("service ps", Show(Anything), SOME, &[LIST, "no-resolve no-trunc"])
        .terse(|call| swarm::tasks(call).boxed()),
    verb("service inspect", Inspect(Some(Service)), SOME, &[FORMAT, "pretty"]),
    verb("service logs", Logs, ONE, &[LOGS, "no-task-ids no-trunc raw"]),
    verb("service scale", Scale, SOME, &["detach,d"]),
    verb("service rm|service remove", Remove(Service), SOME, &[]),
    verb("node ls|node list", Show(Anything), NONE, &[LIST])
        .terse(|call| swarm::nodes(call).boxed()),
    verb("stack ls|stack list", Show(Anything), NONE, &["format="])
        .terse(|call| swarm::stacks(call).boxed()),
    verb("stack ps", Show(Anything), ONE, &[LIST, "no-resolve no-trunc"])
        .terse(|call| swarm::tasks(call).boxed()),
    verb("stack services", Show(Anything), ONE, &[LIST])
        .terse(|call| swarm::services(call).boxed()),
    verb("stack rm|stack remove|stack down", StackDown, SOME, &["detach,d"]),
];
