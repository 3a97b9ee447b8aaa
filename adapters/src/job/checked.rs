//! A spec for one cluster, with nothing wrong in it that can be seen without a profile or a file.

use super::{check::check, fields::with_defaults, overrides::Target, setup::Setup};
use rmproxy_protocol::{Error, Result, Spec, build::Build};
use std::{collections::BTreeMap, ops::Deref, sync::Arc};

/// A spec with its cluster's overrides applied. Every request that runs a spec starts by making one.
#[derive(Clone, Debug)]
pub struct CheckedSpec(Arc<Spec>);

/// A spec's `build`, with what it shares with the job. It comes before the job's files, which it may make.
pub struct ResolvedBuild {
    pub build: Build,
    pub setup: Setup,
    pub env: BTreeMap<String, String>,
    pub inherit_env: bool,
}

impl CheckedSpec {
    /// Only a spec with `clusters` needs a `target`.
    pub fn new(spec: &Arc<Spec>, target: Option<&Target>) -> Result<Self> {
        let Some(target) = target.filter(|_| !spec.clusters.is_empty()) else {
            return check(spec).map(|()| Self(spec.clone()));
        };
        let spec = target.apply_overrides(spec)?;
        check(&spec).map_err(|error| Error { message: format!("on {}, {}", target.name, error.message), ..error })?;
        Ok(Self(Arc::new(spec)))
    }

    /// The job's directory, before it is made absolute.
    pub fn directory<'a>(&'a self, defaults: &'a Spec) -> &'a str {
        self.cwd.as_deref().or(defaults.cwd.as_deref().filter(|_| self.command.is_some())).unwrap_or(".")
    }

    /// The path of a table that is still to be read.
    pub fn unread_table(&self) -> Option<&str> {
        self.parameters.as_deref().filter(|_| self.parameters_text.is_none())
    }

    /// `None` if there is nothing to build.
    pub fn resolve_build(&self, defaults: &Spec) -> Result<Option<ResolvedBuild>> {
        let spec = with_defaults(self, defaults)?;
        Ok(spec.build.clone().map(|build| ResolvedBuild {
            build,
            setup: Setup::of(&spec),
            env: spec.env.clone(),
            inherit_env: spec.inherit_env != Some(false),
        }))
    }

    pub(super) fn into_spec(self) -> Arc<Spec> {
        self.0
    }
}

impl Deref for CheckedSpec {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.0
    }
}
