//! Labels such as `day 3`, `12h` or `2024-01-05`, as times.

use std::collections::BTreeMap;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::spelling::{as_typed, could_be_thousands, loosely, number, with_plain_spaces};
use crate::numeric::{max, min};
use crate::{Advice, Value};

const DAY: f64 = 86_400.0;
/// Spellings of a date beside ISO 8601. Those that a label could follow must agree.
const DATES: [&str; 12] = [
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d-%B-%Y",
];
const TIMES_OF_DAY: [&str; 5] = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"];

/// How the labels of a course became its times, so that later labels are read in the same way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The labels whose time was given or has been read, but for plain numbers.
    labels: BTreeMap<String, f64>,
    /// What the other labels look like, once any has been read.
    style: Option<Style>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Style {
    /// A number between these two words, which may be empty.
    Count(String, String),
    /// A duration, counted in units of this many seconds.
    Duration(f64),
    /// A date, counted in days from this many seconds after the start of 1970.
    Date(f64),
}

impl Clock {
    /// A clock on which these labels have these times.
    pub(crate) fn with_labels(labels: impl IntoIterator<Item = (String, f64)>) -> Self {
        Self {
            labels: labels
                .into_iter()
                .map(|(label, time)| (with_plain_spaces(label), time))
                .collect(),
            style: None,
        }
    }

    /// Gives these labels these times from now on.
    pub(crate) fn learn(&mut self, labels: impl Iterator<Item = (String, f64)>) {
        self.labels.extend(labels.filter(|(label, time)| number(label) != Some(*time)));
    }

    /// Whether it has seen nothing but plain numbers.
    pub(crate) fn is_plain(&self) -> bool {
        self.labels.is_empty()
    }

    /// Whether its labels are dates.
    pub(crate) fn has_dates(&self) -> bool {
        matches!(self.style, Some(Style::Date(_)))
    }

    /// The time that a setting names: by a plain number, or by a label.
    pub(crate) fn time(&self, label: &str) -> Result<f64, Advice> {
        match label.trim().parse() {
            Ok(time) if !(self.has_dates() && label.len() == 8 && time >= 1e7) => {
                Ok(as_typed(time))
            }
            _ => Ok(self.clone().read(&[label])?[0]),
        }
    }

    /// The time of each of some labels, which must all be of one style.
    pub(crate) fn read(&mut self, labels: &[&str]) -> Result<Vec<f64>, Advice> {
        let mut times: Vec<Option<f64>> =
            labels.iter().map(|label| self.known(label.trim())).collect();
        let open: Vec<usize> = (0..labels.len()).filter(|&k| times[k].is_none()).collect();
        let unread: Vec<&str> = open.iter().map(|&k| labels[k].trim()).collect();
        let read = self.read_unknown(&unread).map_err(|reason| {
            let shown = labels.iter().take(30).map(|&label| label.to_owned()).collect();
            Advice::new(reason).pass("times", Value::Labels(shown), "with the time of each label")
        })?;
        for ((k, label), time) in open.into_iter().zip(unread).zip(read) {
            times[k] = Some(time);
            if number(label) != Some(time) {
                self.labels.insert(label.into(), time);
            }
        }
        Ok(times.into_iter().flatten().collect())
    }

    fn known(&self, label: &str) -> Option<f64> {
        let is_alike = |known: &str| {
            loosely(known) == loosely(label)
                || number(known).is_some_and(|it| number(label) == Some(it))
        };
        let alike = || self.labels.iter().find(|(known, _)| is_alike(known)).map(|(_, time)| time);
        self.labels.get(label).or_else(alike).copied()
    }

    fn read_unknown(&mut self, labels: &[&str]) -> Result<Vec<f64>, String> {
        if labels.is_empty() {
            self.style.get_or_insert(Style::Count(String::new(), String::new()));
            return Ok(Vec::new());
        }
        if matches!(self.style, None | Some(Style::Date(_)))
            && let Some(seconds) = dates(labels)?
            && let Style::Date(epoch) = *self.style.get_or_insert(Style::Date(min(&seconds)))
        {
            return Ok(seconds.iter().map(|second| (second - epoch) / DAY).collect());
        }
        let unreadable = |label: &str| {
            format!("{label:?} is not a number, a date, a duration, or a word with one number")
        };
        let counts: Vec<(f64, Style)> = labels
            .iter()
            .map(|label| count(label).ok_or_else(|| unreadable(label)))
            .collect::<Result<_, _>>()?;
        // `day-2` is the second day, or two days before the start. Only `day-0` tells which.
        let is_dashed = |label: &&&str| {
            label.split_once('-').is_some_and(|(word, _)| {
                word.ends_with(char::is_alphabetic) && !word.contains(char::is_numeric)
            })
        };
        let read = labels.iter().copied().zip(counts.iter().map(|count| count.0));
        let mut all = read.chain(self.labels.iter().map(|(label, &time)| (label.as_str(), time)));
        let is_joint = labels.iter().all(|label| is_dashed(&label) || number(label).is_some())
            && all.any(|(label, time)| is_dashed(&&label) && time == 0.0);
        if let Some(label) = labels.iter().find(is_dashed).filter(|_| !is_joint) {
            return Err(format!("the dash in {label:?} could be a minus sign"));
        }
        if let Some(label) =
            labels.iter().find(|label| could_be_thousands(label) && number(label).is_some())
        {
            return Err(format!("the comma in {label:?} could separate thousands or decimals"));
        }
        // A bare zero is zero in any style, and on a clock that is set, so is any bare number.
        let is_set = self.style.is_some();
        let is_bare = |(value, style): &(f64, Style)| is_plain(style) && (is_set || *value == 0.0);
        let styled = || labels.iter().zip(&counts).filter(|(_, count)| !is_bare(count));
        let first =
            styled().next().map_or((labels[0], &counts[0].1), |(label, count)| (label, &count.1));
        let style = self.style.get_or_insert_with(|| match first.1 {
            Style::Duration(_) if styled().any(|(_, count)| count.1 != *first.1) => {
                Style::Duration(DAY)
            }
            style => style.clone(),
        });
        let time = |(label, count): (&&str, &(f64, Style))| match (&count.1, &*style) {
            (own, style) if own == style || is_bare(count) => Ok(count.0),
            (Style::Duration(own), Style::Duration(unit)) => Ok(count.0 * own / unit),
            _ if is_set => Err(format!("{label:?} is not of the same kind as the times before")),
            _ => Err(format!("{label:?} is not of the same kind as {:?}", first.0)),
        };
        labels.iter().zip(&counts).map(time).collect()
    }
}

fn is_plain(style: &Style) -> bool {
    matches!(style, Style::Count(before, after) if before.is_empty() && after.is_empty())
}

/// The number in a label, and what it counts.
fn count(label: &str) -> Option<(f64, Style)> {
    if let Some(value) = number(label) {
        return value.is_finite().then_some((value, Style::Count(String::new(), String::new())));
    }
    let is_joint = |c: char| " _.-".contains(c);
    let before = &label[..label.find(|c: char| !(c.is_alphabetic() || " _".contains(c)))?];
    let rest = &label[before.len()..];
    // After a word, a point or a dash joins it to the number, as R's `day.5` does.
    let is_joined = before.ends_with(char::is_alphabetic) && rest.starts_with(is_joint);
    let rest = &rest[usize::from(is_joined)..];
    let digits = rest.trim_end_matches(|c: char| c.is_alphabetic() || " _".contains(c));
    let [before, after] =
        [before, &rest[digits.len()..]].map(|word| word.replace(is_joint, "").to_lowercase());
    let Some(value) = number(digits).filter(|value| value.is_finite()) else {
        return clock_face(label).map(|seconds| (seconds / DAY, Style::Duration(DAY)));
    };
    let unit = match (before.as_str(), after.as_str()) {
        // Alone in front, other letters name samples, stages or donors.
        (word, "") if word.len() > 1 || word == "d" => seconds_in(word),
        ("", word) => seconds_in(word),
        _ => None,
    };
    Some((value, unit.map_or(Style::Count(before, after), Style::Duration)))
}

fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => DAY,
        "w" | "wk" | "wks" | "week" | "weeks" => 7.0 * DAY,
        _ => return None,
    })
}

/// The seconds in a duration such as `2 days 12:00:00`, as pandas and Python write it, or `36:00:00`.
fn clock_face(label: &str) -> Option<f64> {
    let (days, time) = label.rsplit_once(' ').unwrap_or(("0", label));
    let days = number(days.trim_end_matches([',', 's']).trim_end_matches(" day"))?;
    let time = time.parse::<SignedDuration>().ok().filter(|_| time.contains(':'))?;
    Some(days * DAY + time.as_secs_f64())
}

/// The seconds since the start of 1970, if all the labels are dates.
fn dates(labels: &[&str]) -> Result<Option<Vec<f64>>, String> {
    let seconds = |moment: DateTime| {
        (1800..2200)
            .contains(&moment.year())
            .then(|| moment.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs_f64())
    };
    let iso = |label: &&str| match label.parse::<Timestamp>() {
        Ok(instant) => Some(instant.as_duration().as_secs_f64()),
        Err(_) => seconds(label.parse().ok()?),
    };
    if let Some(all) = labels.iter().map(iso).collect() {
        return Ok(Some(all));
    }
    let spelled = |date: String| {
        let parse = |label: &&str| {
            TIMES_OF_DAY
                .iter()
                .find_map(|time| seconds(DateTime::strptime(format!("{date}{time}"), label).ok()?))
        };
        labels.iter().map(parse).collect::<Option<Vec<f64>>>()
    };
    let with_short_month =
        DATES.into_iter().flat_map(|date| [date.to_owned(), date.replace("%B", "%b")]);
    let with_short_year = with_short_month.flat_map(|date| {
        [date.replace("/%Y", "/%y").replace(".%Y", ".%y").replace("b-%Y", "b-%y"), date]
    });
    let readings: Vec<Vec<f64>> = with_short_year.filter_map(spelled).collect();
    // `24/01/13` hardly ever has its year first, unless that brings the dates closer together.
    let span = |seconds: &[f64]| max(seconds) - min(seconds);
    let mut year_first = ["%y/%m/%d", "%y.%m.%d"].map(String::from).into_iter().filter_map(spelled);
    if year_first.any(|rival| readings.iter().any(|reading| span(&rival) < span(reading))) {
        return Err(format!("the date {:?} could have its year first or last", labels[0]));
    }
    match readings.iter().find_map(|other| (0..labels.len()).find(|&k| other[k] != readings[0][k]))
    {
        Some(k) => Err(format!("the date {:?} could have its day or its month first", labels[k])),
        None => Ok(readings.into_iter().next()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_of_one_style_are_read() {
        let cases: [(&str, [f64; 3]); 24] = [
            ("-1|0.5|1e3", [-1.0, 0.5, 1000.0]),
            ("day.5|day.10|day.0.5", [5.0, 10.0, 0.5]),
            ("day0|Day 2|D_10", [0.0, 2.0, 10.0]),
            ("day-0|day-2|day-10", [0.0, 2.0, 10.0]),
            ("day -2|day 0|day 2", [-2.0, 0.0, 2.0]),
            ("E7.5|e8|E 10", [7.5, 8.0, 10.0]),
            ("24hpf|48 hpf|72HPF", [24.0, 48.0, 72.0]),
            ("0|12h|36 hours", [0.0, 12.0, 36.0]),
            ("-12h|2d|1 week", [-0.5, 2.0, 7.0]),
            ("1 day|2 days|2,5 days", [1.0, 2.0, 2.5]),
            ("0 days 00:00:00|2 days 12:00:00|10 days", [0.0, 2.5, 10.0]),
            ("6:00:00|1 day, 0:00:00|36:00:00", [0.25, 1.0, 1.5]),
            ("2024-03-01|2024-01-31|2024-02-13", [30.0, 0.0, 13.0]),
            ("20240301|20240131|20240213", [30.0, 0.0, 13.0]),
            ("2024/3/1|2024/01/31|2024/02/13", [30.0, 0.0, 13.0]),
            ("01.03.2024|31.01.2024|13.02.2024", [30.0, 0.0, 13.0]),
            ("01.03.24|31.01.24|13.02.24", [30.0, 0.0, 13.0]),
            ("3/1/2024|1/31/2024|2/13/2024 12:00 PM", [30.0, 0.0, 13.5]),
            ("1/3/24|31/1/24|13/2/24", [30.0, 0.0, 13.0]),
            ("1 March 2024|31 January 2024|13 February 2024", [30.0, 0.0, 13.0]),
            ("Mar 1, 2024|Jan 31, 2024|Feb 13, 2024", [30.0, 0.0, 13.0]),
            ("1-Mar-24|31-Jan-24|13-Feb-24", [30.0, 0.0, 13.0]),
            ("2024-01-01 00:00:00|2024-01-02T06:00|2024-01-03", [0.0, 1.25, 2.0]),
            ("2024-01-01T00:00:00Z|2024-01-02 06:00:00+06:00|2024-01-03T00:00Z", [0.0, 1.0, 2.0]),
        ];
        for (labels, times) in cases {
            let labels: Vec<&str> = labels.split('|').collect();
            assert_eq!(Clock::default().read(&labels), Ok(times.into()), "{labels:?}");
        }
    }

    #[test]
    fn the_odd_label_is_named() {
        for (labels, odd) in [
            ("E7.5|E8.0|mixed", "mixed"),
            ("E16.5|P0|P7", "P0"),
            ("Day 00-03|Day 06-09", "Day 00-03"),
            ("day-7|day-3", "day-7"),
            ("day-2|day0|day2", "day-2"),
            ("3|12h", "12h"),
            ("H1|D1", "D1"),
            ("01/02/2024|01/03/2024", "01/02/2024"),
            ("1|nan", "nan"),
            ("24/01/05|24/01/13|24/02/01", "24/01/05"),
            ("500|1,000", "1,000"),
            ("D-7|D-0|D7", "D-7"),
        ] {
            let advice = Clock::default().read(&labels.split('|').collect::<Vec<_>>()).unwrap_err();
            assert!(advice.text.contains(odd) && advice.remedies[0].name == "times", "{advice}");
        }
    }

    #[test]
    fn later_labels_go_by_the_first() {
        let mut hours = Clock::default();
        hours.read(&["0h", "12h"]).unwrap();
        assert_eq!(["2d", "6", "12H"].map(|label| hours.time(label).unwrap()), [48.0, 6.0, 12.0]);
        assert!(hours.time("E7").is_err() && hours.time("2024-01-01").is_err());

        let mut days = Clock::default();
        days.read(&["13/01/2024", "01/02/2024"]).unwrap();
        assert_eq!(
            ["01/02/2024", "2024-01-20", "3"].map(|label| days.time(label).unwrap()),
            [19.0, 7.0, 3.0]
        );

        let mut dashed = Clock::default();
        dashed.read(&["day-0", "day-4"]).unwrap();
        assert_eq!(dashed.time("day-3"), Ok(3.0));

        let mut stages = Clock::with_labels([("P0".into(), 19.0)]);
        assert_eq!(stages.read(&["E16.5", "p0"]), Ok(vec![16.5, 19.0]));
        assert!(stages.time("P7").is_err());
    }
}
