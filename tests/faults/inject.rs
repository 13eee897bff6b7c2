//! Doing each fault, and healing it.

use std::{os::unix::process::ExitStatusExt, time::Duration};

use futures::{StreamExt, stream};
use tokio::{sync::watch, time::sleep};
use wakeline_harness::{Flow, Process, Signal, languages::LANGUAGES};

use crate::{
    freeze::Frozen,
    history::{Event, Journal},
    host::Moment,
    options::Options,
    schedule::{self, Fault, Kind},
    stack::{Link, Stack},
};

const FAULTS_AT_ONCE: usize = 3;

pub struct Injector<'a> {
    pub options: &'a Options,
    pub stack: &'a Stack,
    pub journal: &'a Journal,
    pub acknowledged: &'a watch::Sender<usize>,
}

impl Injector<'_> {
    /// Returns when the last fault has been healed.
    pub async fn run(&self) {
        let when_due = |fault: Fault| async move {
            self.acknowledged.subscribe().wait_for(|&count| count >= fault.after).await.unwrap();
            fault
        };
        let due = stream::iter(schedule::faults(self.options)).then(when_due);
        due.for_each_concurrent(FAULTS_AT_ONCE, |fault| self.inject(fault)).await;
    }

    async fn inject(&self, fault: Fault) {
        use Kind::*;
        match fault.kind {
            KillService | TerminateService | FreezeService => self.break_service(fault).await,
            KillHost | FreezeHost | KillHostInMidStart | WipeLedger => self.break_host(fault).await,
            AddReplica | KillReplica | FreezeReplica | DrainReplica => {
                self.change_fleet(fault).await
            }
            KillPostgres | FreezePostgres => self.break_postgres(fault).await,
            DropLink | DelayLink | HoldLink | BlackholeLink => self.break_link(fault).await,
        }
    }

    fn announce(&self, kind: Kind, target: &str) {
        let acknowledged = *self.acknowledged.borrow();
        self.journal.note(Event::Fault { kind, target: target.into(), acknowledged });
    }

    /// A restart must not hide that the process had ended by itself.
    fn announce_for(&self, kind: Kind, name: &str, process: &mut Process) {
        assert_eq!(process.exit_status(), None, "{name} ended by itself");
        self.announce(kind, name);
    }

    async fn break_service(&self, Fault { kind, lasts, mut dice, .. }: Fault) {
        let replica = dice.choice(&self.stack.replicas).unwrap();
        let mut service = replica.service.lock().await;
        let process = service.process();
        self.announce_for(kind, &replica.name, process);
        match kind {
            Kind::FreezeService => return keep(Frozen::child(process.pid()).await, lasts).await,
            Kind::KillService => process.kill(),
            _ => {
                process.signal(Signal::TERM);
                let status = process.exits().await;
                if !status.success() {
                    let trouble = format!("after SIGTERM, {} ended with {status}", replica.name);
                    self.journal.note(Event::Trouble(trouble));
                }
            }
        }
        sleep(lasts).await;
        service.restart().await;
    }

    async fn break_host(&self, Fault { kind, lasts, mut dice, .. }: Fault) {
        // Where no search can clear it up, a death in mid-start is sure to leave a wake unknown.
        let hosts = self.stack.hosts.iter();
        let hosts = hosts.filter(|host| !(host.can_search && kind == Kind::KillHostInMidStart));
        let host = dice.choice(Vec::from_iter(hosts)).unwrap();
        let mut running = host.process.lock().await;
        self.announce_for(kind, &host.name, &mut running.process);
        let mid_start = match kind {
            Kind::FreezeHost => {
                return keep(Frozen::child(running.process.pid()).await, lasts).await;
            }
            Kind::KillHostInMidStart => running.kill_at(Moment::InTheAgentsStart).await,
            Kind::KillHost if self.options.harsh => running.kill_at(Moment::Any).await,
            _ => {
                // With no new offers, its starts run out. It dies with offers and answers under
                // way, and those are then lost, or arrive late.
                let (_lock, proxy) = (host.link.lock.lock().await, &host.link.proxy);
                proxy.both_ways(Flow::Hold);
                sleep(Duration::from_millis(100)).await;
                let none = running.kill_at(Moment::BetweenStarts).await;
                if dice.bool() {
                    proxy.cut();
                }
                proxy.heal();
                none
            }
        };
        self.journal.note(Event::HostDied { host: host.name.clone(), mid_start });
        if kind == Kind::WipeLedger
            && let Some(ledger) = running.wipe_ledger()
        {
            self.journal.note(Event::LedgerLost(ledger));
        }
        sleep(lasts).await;
        running.respawn();
    }

    async fn change_fleet(&self, Fault { kind, lasts, mut dice, .. }: Fault) {
        let fleet = self.stack.fleet.as_ref().unwrap();
        let places =
            fleet.places.iter().filter(|it| it.language.is_none() == (kind == Kind::AddReplica));
        let place = dice.choice(Vec::from_iter(places)).unwrap();
        let mut running = place.process.lock().await;
        let language = place.language.or(dice.choice(LANGUAGES)).unwrap();
        let name = format!("{} in {language:?}", place.name);
        match running.as_mut() {
            None => self.announce(kind, &name),
            Some(process) => {
                self.announce_for(kind, &name, process);
                match kind {
                    Kind::FreezeReplica => {
                        return keep(Frozen::child(process.pid()).await, lasts).await;
                    }
                    Kind::KillReplica => process.kill(),
                    _ => self.drain(&name, process).await,
                }
                sleep(lasts).await;
            }
        }
        *running = Some(fleet.spawn(place, language));
    }

    async fn drain(&self, name: &str, process: &mut Process) {
        process.signal(Signal::TERM);
        let status = process.exits().await;
        // One that was still starting up had no handler yet, and no work either.
        if !(status.success() || status.signal() == Some(Signal::TERM.as_raw())) {
            self.journal.note(Event::Trouble(format!("after SIGTERM, {name} ended with {status}")));
        }
    }

    async fn break_postgres(&self, Fault { kind, lasts, .. }: Fault) {
        let mut postgres = self.stack.postgres.lock().await;
        self.announce_for(kind, "postgres", postgres.server());
        let frozen = Frozen::family(postgres.server().pid()).await;
        if kind == Kind::FreezePostgres {
            return keep(frozen, lasts).await;
        }
        frozen.kill();
        sleep(lasts).await;
        postgres.restart().await;
    }

    async fn break_link(&self, Fault { kind, lasts, mut dice, .. }: Fault) {
        let Stack { replicas, peer_links, runtime_links, .. } = self.stack;
        let databases = replicas.iter().map(|replica| &replica.database_link);
        let clients = replicas.iter().map(|replica| &replica.client_link);
        let links = databases.chain(clients).chain(peer_links).chain(self.stack.host_links());
        let links = links.chain(runtime_links.iter().flatten());
        let Link { name, proxy, lock } = dice.choice(Vec::from_iter(links)).unwrap();
        let _lock = lock.lock().await;
        self.announce(kind, name);
        let flow = match kind {
            Kind::DelayLink => Flow::Delay(Duration::from_millis(dice.u64(20..400))),
            Kind::BlackholeLink => Flow::Blackhole,
            _ => Flow::Hold,
        };
        match dice.u8(..3) {
            0 => proxy.requests(flow),
            1 => proxy.responses(flow),
            _ => proxy.both_ways(flow),
        }
        if kind == Kind::DropLink {
            // What it has held by now is lost with the connections.
            sleep(Duration::from_millis(100)).await;
            proxy.refuse();
        }
        sleep(lasts).await;
        proxy.heal();
    }
}

async fn keep(_frozen: Frozen, lasts: Duration) {
    sleep(lasts).await;
}
