//! Every verb that dtool knows, grouped by family.
//!
//! A line with any other verb or flag is refused. The shim instead asks the user to approve it.
//!
//! A row has the form `Variant: "name|alias", kind, operands, [flag lists];`. It becomes a variant
//! of its family's enum, so the compiler makes that family's module in `verbs` handle it.
//!
//! A flag list is separated by spaces. A flag is written `name|alias,x=`: its long names, then its
//! letter if it has one, and then `=` if it takes a value.

use super::verb::Operands::*;
use super::verb::VerbKind::*;
use super::verb::{Operands, Verb, verbs};

// How many operands a verb takes.
const NONE: Operands = Between(0, 0);
const ONE: Operands = Between(1, 1);
const TWO: Operands = Between(2, 2);
const OPTIONAL: Operands = Between(0, 1);
const ANY: Operands = Between(0, usize::MAX);
const SOME: Operands = Between(1, usize::MAX);

// Flag lists that are long, or that several verbs share.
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
/// The flags of the classic builder, which buildx accepts and ignores.
const CLASSIC_BUILD: &str = "compress cpu-period= cpu-quota= cpu-shares,c= cpuset-cpus= cpuset-mems= disable-content-trust \
    isolation= memory,m= memory-swap= security-opt= squash";
const BUILDX: &str = "builder= debug,D";
const COMPOSE_CREATE: &str =
    "build force-recreate no-build no-recreate pull= quiet-pull remove-orphans scale= yes,y";

/// The flags between `compose` and its verb.
pub(super) const COMPOSE_GLOBAL: &str = "all-resources ansi= compatibility env-file= file,f= parallel= profile= progress= project-directory= project-name,p=";
/// The flags that may come before or after any compose verb.
pub(super) const COMPOSE_INHERITED: &str = "dry-run";

verbs! {
    View(ViewVerb) {
        Containers: "ps|container ls|container ps|container list", Lists, NONE, [LIST, "all,a last,n= latest,l no-trunc size,s"];
        Images: "images|image ls|image list", Lists, OPTIONAL, [LIST, "all,a digests no-trunc tree"];
        Networks: "network ls|network list", Lists, NONE, [LIST, "no-trunc"];
        Volumes: "volume ls|volume list", Lists, NONE, [LIST];
        Inspect: "inspect", Reads, SOME, [FORMAT, "size,s type="];
        InspectContainer: "container inspect", Reads, SOME, [FORMAT, "size,s"];
        InspectImage: "image inspect", Reads, SOME, [FORMAT, "platform="];
        InspectNetwork: "network inspect", Reads, SOME, [FORMAT, "verbose,v"];
        InspectVolume: "volume inspect", Reads, SOME, [FORMAT];
        InspectService: "service inspect", Reads, SOME, [FORMAT, "pretty"];
        Stats: "stats|container stats", Lists, ANY, ["all,a format= no-stream no-trunc"];
        Top: "top|container top", Reads, ThenCommand(1), [];
        Port: "port|container port", Reads, Between(1, 2), [];
        Diff: "diff|container diff", Reads, ONE, [];
        History: "history|image history", Reads, ONE, ["format= human,H no-trunc platform= quiet,q"];
        Events: "events|system events", Reads, NONE, ["filter,f= format= since= until="];
        Info: "info|system info", Lists, NONE, [FORMAT];
        Version: "version", Lists, NONE, [FORMAT];
        DiskUsage: "system df", Reads, NONE, ["format= verbose,v"];
        ComposeContainers: "compose ps", Lists, ANY, ["all,a filter= format= no-trunc orphans quiet,q services status="];
        ComposeStats: "compose stats", Lists, OPTIONAL, ["all,a format= no-stream no-trunc"];
        ComposeTop: "compose top", Reads, ANY, [];
        ComposeImages: "compose images", Reads, ANY, ["format= quiet,q"];
        ComposePort: "compose port", Reads, TWO, ["index= protocol="];
        Projects: "compose ls", Lists, NONE, ["all,a filter= format= quiet,q"];
    }
    Logs(LogsVerb) {
        Container: "logs|container logs", Reads, ONE, [LOGS, "details until="];
        Compose: "compose logs", Reads, ANY, [LOGS, "index= no-color no-log-prefix until="];
        Service: "service logs", Reads, ONE, [LOGS, "details no-resolve no-task-ids no-trunc raw"];
    }
    Why(WhyVerb) {
        Why: "why", Reads, ANY, [];
    }
    Trash(TrashVerb) {
        List: "trash", Reads, OPTIONAL, [];
        Snapshot: "snapshot", Changes, ANY, ["auto"];
        Undo: "undo", Creates, ANY, [];
    }
    Meta(MetaVerb) {
        Output: "output", Reads, ONE, [];
        Help: "help", Reads, ANY, [];
        Version: "--version|-v", Reads, NONE, [];
        Contexts: "context ls|context list", Reads, NONE, ["format= quiet,q"];
        Context: "context show", Reads, NONE, [];
        InspectContext: "context inspect", Reads, ANY, [FORMAT];
        Completion: "completion", Reads, ONE, ["no-descriptions"];
        Buildx: "buildx version", Reads, NONE, [BUILDX];
        Compose: "compose version|compose --version|compose -v", Reads, NONE, [FORMAT, "short"];
    }
    Lifecycle(LifecycleVerb) {
        Wait: "wait|container wait", Reads, SOME, [];
        Start: "start|container start", Changes, SOME, ["attach,a detach-keys= interactive,i"];
        Stop: "stop|container stop", Changes, SOME, [STOP];
        Restart: "restart|container restart", Changes, SOME, [STOP];
        Pause: "pause|container pause", Changes, SOME, [];
        Unpause: "unpause|container unpause", Changes, SOME, [];
        ComposeStart: "compose start", Changes, ANY, ["wait wait-timeout="];
        ComposeStop: "compose stop", Changes, ANY, ["timeout,t="];
        ComposeRestart: "compose restart", Changes, ANY, ["no-deps timeout,t="];
        ComposePause: "compose pause", Changes, ANY, [];
        ComposeUnpause: "compose unpause", Changes, ANY, [];
    }
    Run(RunVerb) {
        Run: "run|container run", Creates, ThenCommand(1), [CREATE, RESOURCES, "detach,d detach-keys= sig-proxy"];
        Create: "create|container create", Creates, ThenCommand(1), [CREATE, RESOURCES];
        Exec: "exec|container exec", Changes, ThenCommand(2), [EXEC, "detach-keys= env-file="];
        ComposeExec: "compose exec", Changes, ThenCommand(2), [EXEC, "index= no-TTY|no-tty,T"];
    }
    Modify(ModifyVerb) {
        Copy: "cp|container cp", Changes, TWO, ["archive,a follow-link,L quiet,q"];
        ComposeCopy: "compose cp", Changes, TWO, ["all archive,a follow-link,L index="];
        Rename: "rename|container rename", Changes, TWO, [];
        Update: "update|container update", Changes, SOME, [RESOURCES];
        CreateNetwork: "network create", Creates, ONE, ["attachable aux-address= config-from= config-only driver,d= gateway= ingress internal \
            ip-range= ipam-driver= ipam-opt= ipv4 ipv6 label= opt,o= scope= subnet="];
        Connect: "network connect", Changes, TWO, ["alias= driver-opt= gw-priority= ip= ip6= link= link-local-ip="];
        Disconnect: "network disconnect", Changes, TWO, ["force,f"];
        CreateVolume: "volume create", Creates, OPTIONAL, ["availability= driver,d= group= label= limit-bytes= name= opt,o= \
            required-bytes= scope= secret= sharing= topology-preferred= topology-required= type="];
    }
    Image(ImageVerb) {
        Build: "build|image build|builder build|buildx build|buildx b", Changes, ONE, [BUILD, BUILDX, CLASSIC_BUILD];
        Pull: "pull|image pull", Changes, ONE, [TRANSFER];
        Push: "push|image push", Changes, ONE, [TRANSFER];
        Tag: "tag|image tag", Changes, TWO, [];
        Commit: "commit|container commit", Changes, Between(1, 2), ["author,a= change,c= message,m= no-pause pause,p"];
        Import: "import|image import", Changes, Between(1, 2), ["change,c= message,m= platform="];
        Load: "load|image load", Changes, NONE, ["input,i= platform= quiet,q"];
        Save: "save|image save", Changes, SOME, ["output,o= platform="];
        Export: "export|container export", Changes, ONE, ["output,o="];
        ComposeBuild: "compose build", Changes, ANY, ["build-arg= builder= check compress force-rm memory,m= no-cache no-rm parallel print \
            progress= provenance= pull push quiet,q sbom= ssh= with-dependencies"];
        ComposePull: "compose pull", Changes, ANY, ["ignore-buildable ignore-pull-failures include-deps no-parallel parallel policy= quiet,q"];
        ComposePush: "compose push", Changes, ANY, ["ignore-push-failures include-deps quiet,q"];
    }
    Compose(ComposeVerb) {
        Config: "compose config|compose convert", Reads, ANY, ["environment format= hash= images lock-image-digests models networks \
            no-consistency no-env-resolution no-interpolate no-normalize no-path-resolution output,o= profiles quiet,q \
            resolve-image-digests services variables volumes"];
        Up: "compose up", Creates, ANY, [COMPOSE_CREATE, "abort-on-container-exit abort-on-container-failure always-recreate-deps \
            attach= attach-dependencies detach,d exit-code-from= menu no-attach= no-color no-deps no-log-prefix no-start quiet-build \
            renew-anon-volumes,V timeout,t= timestamps wait wait-timeout= watch,w"];
        Create: "compose create", Creates, ANY, [COMPOSE_CREATE];
        Run: "compose run", Creates, ThenCommand(1), ["build cap-add= cap-drop= detach,d entrypoint= env,e= env-from-file= \
            interactive,i label,l= name= no-TTY|no-tty,T no-deps publish,p= pull= quiet,q quiet-build quiet-pull remove-orphans rm \
            service-ports,P tty,t use-aliases user,u= volume,v= workdir,w="];
    }
    Remove(RemoveVerb) {
        Containers: "rm|container rm|container remove", Removes, SOME, ["force,f link,l volumes,v"];
        Kill: "kill|container kill", Removes, SOME, ["signal,s="];
        Images: "rmi|image rm|image rmi|image remove", Removes, SOME, ["force,f no-prune platform="];
        Volumes: "volume rm|volume remove", Removes, SOME, ["force,f"];
        Networks: "network rm|network remove", Removes, SOME, ["force,f"];
        PruneContainers: "container prune", Prunes, NONE, [PRUNE];
        PruneImages: "image prune", Prunes, NONE, [PRUNE, "all,a"];
        PruneVolumes: "volume prune", Prunes, NONE, [PRUNE, "all,a"];
        PruneNetworks: "network prune", Prunes, NONE, [PRUNE];
        PruneCache: "builder prune|buildx prune", Prunes, NONE, [PRUNE, BUILDX, "all,a max-used-space= min-free-space= \
            reserved-space= keep-storage= verbose"];
        PruneSystem: "system prune", Prunes, NONE, [PRUNE, "all,a volumes"];
        // Only `dtool clean` runs this.
        Leftovers: "clean", Prunes, NONE, ["project= session="];
        ComposeDown: "compose down", Removes, ANY, ["remove-orphans rmi= timeout,t= volumes,v"];
        ComposeContainers: "compose rm", Removes, ANY, ["force,f stop,s volumes,v"];
        ComposeKill: "compose kill", Removes, ANY, ["remove-orphans signal,s="];
        Services: "service rm|service remove", Removes, SOME, [];
        Stacks: "stack rm|stack remove|stack down", Removes, SOME, ["detach,d"];
    }
    Swarm(SwarmVerb) {
        Services: "service ls|service list", Reads, NONE, [LIST];
        Tasks: "service ps", Reads, SOME, [LIST, "no-resolve no-trunc"];
        Scale: "service scale", Changes, SOME, ["detach,d"];
        Nodes: "node ls|node list", Reads, NONE, [LIST];
        Stacks: "stack ls|stack list", Reads, NONE, ["format="];
        StackTasks: "stack ps", Reads, ONE, [LIST, "no-resolve no-trunc"];
        StackServices: "stack services", Reads, ONE, [LIST];
    }
    Other(OtherVerb) {
        Search: "search", Reads, ONE, ["filter,f= format= limit= no-trunc"];
        Manifest: "manifest inspect", Reads, Between(1, 2), ["insecure verbose,v"];
        Builders: "buildx ls|builder ls", Reads, NONE, [BUILDX, "format= no-trunc timeout="];
        Builder: "buildx inspect|builder inspect", Reads, OPTIONAL, [BUILDX, "bootstrap timeout="];
        CacheUsage: "buildx du|builder du", Reads, NONE, [BUILDX, "filter= format= timeout= verbose"];
        RemoteImage: "buildx imagetools inspect", Reads, ONE, [BUILDX, "format= raw"];
        Builds: "buildx history ls", Reads, NONE, [BUILDX, "filter= format= local no-trunc"];
        BuildLogs: "buildx history logs", Reads, OPTIONAL, [BUILDX, "progress="];
        Plugins: "plugin ls|plugin list", Reads, NONE, [LIST, "no-trunc"];
        Secrets: "secret ls|secret list", Reads, NONE, [LIST];
        Configs: "config ls|config list", Reads, NONE, [LIST];
        Node: "node inspect", Reads, SOME, [FORMAT, "pretty"];
        NodeTasks: "node ps", Reads, ANY, [LIST, "no-resolve no-trunc"];
        ComposeEvents: "compose events", Reads, ANY, ["json since= until="];
        ComposeVolumes: "compose volumes", Reads, ANY, ["format= quiet,q"];
        ComposeWait: "compose wait", Reads, SOME, ["down-project"];
        DryRun: "compose --dry-run", Reads, ANY, [];
        Unknown: "unknown", Changes, ANY, [];
    }
}
