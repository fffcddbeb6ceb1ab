//! The policy's `[protect]` table: objects that no approval can remove, rename or overwrite.

use super::Policy;
use crate::base::{Error, Result};
use crate::effect::{Effect, ObjectIdentity, Operation, Plan};
use crate::model::ObjectKind;

impl Policy {
    /// Fails with [`Error::Denied`] if the plan would harm a protected object.
    pub(super) fn check_protection(&self, plan: &Plan) -> Result<()> {
        for effect in plan.effects() {
            self.check_effect(effect)?;
        }
        for loss in plan.losses() {
            // A signal removes nothing.
            if matches!(loss.operation, Operation::Signal(_)) {
                continue;
            }
            for object in &loss.identities {
                self.check_unprotected(object)?;
            }
        }
        Ok(())
    }

    fn check_effect(&self, effect: &Effect) -> Result<()> {
        match effect {
            Effect::Renames(object) => self.check_unprotected(object),
            Effect::Recreates(object) if self.protects(object) => Err(Error::Denied(format!(
                "it would recreate {}, which the policy protects",
                object.name
            ))),
            Effect::AddsVolumeWriter {
                service,
                volume,
                writers,
            } if self.protects(volume) || writers.iter().any(|writer| self.protects(writer)) => {
                Err(Error::Denied(format!(
                    "service {service} would write to the volume {}, which the policy protects; it can be mounted read-only",
                    volume.name
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_unprotected(&self, object: &ObjectIdentity) -> Result<()> {
        if !self.protects(object) {
            return Ok(());
        }
        let kind = match object.kind {
            ObjectKind::Replica => ObjectKind::Service,
            kind => kind,
        };
        Err(Error::Denied(format!(
            "the policy protects the {kind} {}",
            object.name
        )))
    }
}
