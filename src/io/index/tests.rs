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

#[test]
fn whatever_the_order_or_the_subset_a_row_gets_its_own_key_or_none() {
    use rand::prelude::*;
    let (mut random, mut matched) = (StdRng::seed_from_u64(0), 0);
    for _ in 0..5000 {
        let [(own, wanted), (values, given)] = [(); 2].map(|()| {
            let mut keys = Vec::from_iter(0..random.random_range(2..8));
            let share = *[1.0, 0.7].choose(&mut random).unwrap();
            keys.retain(|_| random.random_bool(share));
            if random.random() {
                keys.shuffle(&mut random);
            }
            (Numbers(keys.clone()), keys)
        });
        let Ok(alignment) = own.align(&values) else { continue };
        for (key, row) in wanted.iter().zip(alignment.rows) {
            assert_eq!(row, given.iter().position(|it| it == key), "{own:?} and {values:?}");
        }
        matched += 1;
    }
    assert!(matched > 1000, "{matched}");
}
