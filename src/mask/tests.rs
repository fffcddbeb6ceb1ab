use super::*;

#[test]
fn one_letter_passwords_are_masked() {
    let masker = Masker::default();
    assert_eq!(masker.text("DB_PASSWORD=x"), "DB_PASSWORD=***");
    assert_eq!(masker.text("postgres://u:x@db/a"), "postgres://u:***@db/a");
}
