//! The fields that steer a bridge's paths.

use nalgebra::{DMatrix, DVector};

use super::Bridge;
use crate::error::check_range;
use crate::{Error, Points, Result, Schedule};

impl Bridge {
    /// The mean endpoint of a path that is at each of `points` at `time`.
    pub fn destination(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        self.interval().check_dimension(points)?;
        let remaining = schedule.remaining(self.fraction(time)?);
        if remaining <= 0.0 {
            return Ok(points.clone());
        }
        self.mean_ends(points, remaining, &vec![0.0; points.dim()])
    }

    /// The mean and the covariance of the end of a path from `start`.
    pub fn end_moments(&self, start: &[f64]) -> Result<(DVector<f64>, DMatrix<f64>)> {
        let start = Points::new(start.len(), start.to_vec())?;
        self.interval().check_dimension(&start)?;
        match self {
            Self::Plan(plan) => plan.end_moments(&start),
            Self::Learned(learned) => learned.end_moments(&start),
        }
    }

    /// log h(x, t) = log ∫q(x, y)ν(dy) over the time that is left, up to a constant that depends on that time.
    pub fn log_h(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Vec<f64>> {
        self.interval().check_dimension(points)?;
        let remaining = schedule.remaining(self.fraction_before_the_end(time)?);
        self.end_law(0.0, points.len(), 3)?.log_h(points, remaining)
    }

    /// The drift Ax + b + Q∇log h(x, t), which under Brownian motion is the σₜ²∇log h of Algorithm 2.
    pub fn drift(&self, points: &Points, time: f64, schedule: Schedule) -> Result<Points> {
        let fraction = self.fraction_before_the_end(time)?;
        self.interval().check_dimension(points)?;
        let (remaining, origin) = (schedule.remaining(fraction), self.end_centre());
        let ends = self.mean_ends(points, remaining, &origin)?;
        Ok(self.problem().reference().drift(
            points,
            (&ends, &origin),
            remaining,
            schedule.rate(fraction),
        ))
    }

    /// [`Bridge::drift`], with a time for each point.
    pub fn drift_by_row(
        &self,
        points: &Points,
        times: &[f64],
        schedule: Schedule,
    ) -> Result<Points> {
        check_times_of(points, times)?;
        self.interval().check_dimension(points)?;
        let fractions: Vec<f64> =
            times.iter().map(|&time| self.fraction_before_the_end(time)).collect::<Result<_>>()?;
        let remaining: Vec<f64> = fractions.iter().map(|&it| schedule.remaining(it)).collect();
        let origin = &self.end_centre();
        let ends = self.end_law(0.0, points.len(), 1)?.mean_by_row(points, &remaining, origin)?;
        let drift = |row: usize| {
            let (point, end, rate) =
                (points.select(&[row]), ends.select(&[row]), schedule.rate(fractions[row]));
            self.problem()
                .reference()
                .drift(&point, (&end, origin), remaining[row], rate)
                .into_values()
        };
        Ok(Points::computed(points.dim(), (0..points.len()).flat_map(drift).collect()))
    }

    fn end_centre(&self) -> Vec<f64> {
        match self {
            Self::Plan(plan) => plan.problem().target().mean(),
            Self::Learned(learned) => learned.centres()[1].clone(),
        }
    }

    fn mean_ends(&self, points: &Points, remaining: f64, origin: &[f64]) -> Result<Points> {
        self.end_law(0.0, points.len(), 3)?.mean(points, remaining, origin)
    }

    pub(super) fn fraction_before_the_end(&self, time: f64) -> Result<f64> {
        match self.fraction(time)? {
            1.0 => Err(Error::setting(
                "time",
                format!("the drift exists only before the end, at {time}"),
            )),
            fraction => Ok(fraction),
        }
    }

    /// t/T.
    pub(super) fn fraction(&self, time: f64) -> Result<f64> {
        let horizon = self.problem().diffusion().horizon();
        Ok(check_range("time", time, 0.0..=horizon)? / horizon)
    }
}

pub(crate) fn check_times_of(points: &Points, times: &[f64]) -> Result<()> {
    match (times.len(), points.len()) {
        (given, needed) if given == needed => Ok(()),
        (given, needed) => Err(Error::setting(
            "time",
            format!("needs one time, or one for each of the {needed} points, not {given}"),
        )),
    }
}
