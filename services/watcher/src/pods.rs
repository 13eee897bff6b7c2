//! What a pod's status says.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition};
use kube::ResourceExt;
use wakeline_client::{JobState, Outcome};

/// The kubelet tries again after these, so they get the Job's patience first.
const OBSTACLES: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ImageInspectError",
    "CreateContainerConfigError",
    "CreateContainerError",
];
/// No try mends these.
const DEAD_ENDS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];

/// One run of one container.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Run {
    pub container: String,
    /// The container has been started again since, or is waiting to be.
    pub is_previous: bool,
}

/// Why a container has not started.
pub struct Obstacle {
    pub words: String,
    pub is_final: bool,
}

/// Init containers come last: a sidecar among them is killed whenever the others end.
pub fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|it| [&it.container_statuses, &it.init_container_statuses]);
    lists.flatten().flatten()
}

pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|it| it.phase.as_deref()).unwrap_or("Pending")
}

pub fn has_run(pod: &Pod) -> bool {
    let has_run = |it: &ContainerStatus| {
        it.restart_count > 0
            || it.state.as_ref().is_some_and(|it| it.running.is_some() || it.terminated.is_some())
    };
    containers(pod).any(has_run)
}

/// Whether it runs, or is at work on an init container.
pub fn is_at_work(pod: &Pod) -> bool {
    let is_running =
        |it: &ContainerStatus| it.state.as_ref().is_some_and(|it| it.running.is_some());
    phase(pod) == "Running" || containers(pod).any(is_running)
}

pub fn is_being_deleted(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

fn condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    let mut all = pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
    all.find(|it| it.type_ == kind && it.status == status)
}

fn both(reason: &Option<String>, message: &Option<String>) -> String {
    Vec::from_iter(reason.iter().chain(message).map(|it| it.trim())).join(": ")
}

pub fn obstacle(pod: &Pod) -> Option<Obstacle> {
    containers(pod).find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let reason = waiting.reason.as_deref()?;
        let (is_final, why) =
            (DEAD_ENDS.contains(&reason), both(&waiting.reason, &waiting.message));
        let words = format!(
            "the container {} of pod {} cannot start: {why}",
            container.name,
            pod.name_any()
        );
        (is_final || OBSTACLES.contains(&reason)).then_some(Obstacle { words, is_final })
    })
}

pub fn why_unscheduled(pod: &Pod) -> Option<String> {
    let why = condition(pod, "PodScheduled", "False")?;
    Some(format!("pod {} has no node: {}", pod.name_any(), both(&why.reason, &why.message)))
}

/// The run that failed by itself. In a pod that is being deleted, the latest was only cut short.
fn failed_run(pod: &Pod) -> Option<(Run, &ContainerStateTerminated)> {
    let runs = containers(pod).flat_map(|container| {
        let states = [(false, &container.state), (true, &container.last_state)];
        states.into_iter().filter_map(|(is_previous, state)| {
            let end = state.as_ref()?.terminated.as_ref().filter(|it| it.exit_code != 0)?;
            Some((Run { container: container.name.clone(), is_previous }, end))
        })
    });
    let is_oom = |end: &ContainerStateTerminated| end.reason.as_deref() == Some("OOMKilled");
    let own = runs.filter(|(run, end)| run.is_previous || is_oom(end) || !is_being_deleted(pod));
    own.min_by_key(|(run, end)| (run.is_previous, !is_oom(end)))
}

/// The run whose log says most.
pub fn telling_run(pod: &Pod) -> Run {
    failed_run(pod).map(|(run, _)| run).unwrap_or_else(|| {
        let named = pod.annotations().get("kubectl.kubernetes.io/default-container");
        let first = pod.spec.as_ref().and_then(|it| it.containers.first()).map(|it| &it.name);
        Run { container: named.or(first).cloned().unwrap_or_default(), is_previous: false }
    })
}

/// How it failed, unless it did not, or was only deleted.
pub fn failure(pod: &Pod) -> Option<Outcome> {
    let (name, status, failed) =
        (pod.name_any(), pod.status.as_ref()?, Outcome::new(JobState::Failed));
    let own_words = both(&status.reason, &status.message);
    let disruption =
        condition(pod, "DisruptionTarget", "True").filter(|_| phase(pod) != "Succeeded");
    if let Some(it) = disruption {
        return Some(failed.because(
            "EVICTED",
            format!("pod {name} was evicted: {}", both(&it.reason, &it.message)),
        ));
    }
    match status.reason.as_deref() {
        Some("Evicted") => {
            return Some(failed.because("EVICTED", format!("pod {name}: {own_words}")));
        }
        Some("DeadlineExceeded") => {
            let detail = format!("pod {name} ran past its activeDeadlineSeconds");
            return Some(Outcome::new(JobState::TimedOut).because("DEADLINE_EXCEEDED", detail));
        }
        _ => {}
    }
    let Some((run, end)) = failed_run(pod).filter(|_| phase(pod) != "Succeeded") else {
        let was_turned_away = phase(pod) == "Failed" && status.reason.is_some();
        return was_turned_away.then(|| failed.because("", format!("pod {name}: {own_words}")));
    };
    let (exited, container) =
        (Outcome::exited(end.exit_code), format!("the container {} of pod {name}", run.container));
    Some(match end.reason.as_deref() {
        Some("OOMKilled") => exited.because(
            "OOM_KILLED",
            format!("{container} ran out of memory{}", memory_limit(pod, &run)),
        ),
        Some("StartError" | "ContainerCannotRun") => failed.because(
            "START_FAILED",
            format!("{container} could not start: {}", both(&None, &end.message)),
        ),
        _ => exited.because("", format!("{container} failed")),
    })
}

fn memory_limit(pod: &Pod, run: &Run) -> String {
    let mut all = pod
        .spec
        .iter()
        .flat_map(|it| it.containers.iter().chain(it.init_containers.iter().flatten()));
    let limit = all
        .find(|it| it.name == run.container)
        .and_then(|it| it.resources.as_ref()?.limits.as_ref()?.get("memory"));
    limit.map(|limit| format!("; its limit is {}", limit.0)).unwrap_or_default()
}
