use super::Index::{self, Numbers, Positions};

fn names(keys: &str) -> Index {
    Index::Names(keys.split(' ').map(String::from).collect())
}

#[test]
fn rows_go_by_key_where_both_sides_have_keys_and_otherwise_by_position() {
    for (own, values, rows) in [
        (names("a b c"), names("c x a b"), [2, 3, 0]),
        (names("a b a"), names("a b a"), [0, 1, 2]),
        (Numbers(vec![0, 1, 2]), Numbers(vec![2, 0, 1]), [1, 2, 0]),
        (Numbers(vec![2, 4, 3]), Numbers(vec![0, 1, 2, 3, 4]), [2, 4, 3]),
        (names("7 5 6"), Numbers(vec![5, 6, 7]), [2, 0, 1]),
        (Positions(3), Numbers(vec![2, 0, 1]), [0, 1, 2]),
        (names("c b a"), Positions(3), [0, 1, 2]),
        (names("c b a"), Numbers(vec![0, 1, 2]), [0, 1, 2]),
        (Numbers(vec![0, 1, 0]), Numbers(vec![0, 1, 2]), [0, 1, 2]),
        (names("007 5 6"), names("5.0 6.0 7.0"), [2, 0, 1]),
        (names("1 01 2"), names("01 2 1"), [2, 0, 1]),
    ] {
        assert_eq!(own.align(&values).unwrap().complete().unwrap(), rows, "{own:?} and {values:?}");
    }
}

#[test]
fn a_subset_or_a_doubt_is_refused_and_never_taken_by_position() {
    for (own, values, words) in [
        (names("a b c"), names("a b x"), "no value for the ID c"),
        (names("a b a"), names("b a a"), "a occurs twice"),
        (Numbers(vec![4, 5, 6]), Numbers(vec![0, 1, 2]), "no value for the ID 4"),
        (Numbers(vec![0, 1, 2]), Numbers(vec![0, 2, 4]), "no value for the ID 1"),
        (Numbers(vec![0, 1, 2]), names("7 8 9"), "no value for the ID 0"),
        (names("2 0 1"), Numbers(vec![0, 1, 2]), "could count the rows"),
        (Numbers(vec![0, 1, 2]), Numbers(vec![1, 2, 3]), "no value for the ID 0"),
        (Numbers(vec![0, 1, 2]), Numbers(vec![0, 1, 2, 3]), "4 values for 3"),
        (Numbers(vec![0, 1, 2]), Numbers(vec![3, 1, 2, 0]), "4 values for 3"),
        (Numbers(vec![0, 1, 0]), Numbers(vec![0, 0, 1]), "0 occurs twice"),
        (Positions(3), names("a b"), "2 values for 3"),
    ] {
        let complaint = own.align(&values).and_then(|it| it.complete()).unwrap_err();
        assert!(complaint.contains(words), "{complaint}");
    }
}
