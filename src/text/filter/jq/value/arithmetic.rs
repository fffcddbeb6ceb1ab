//! jq's arithmetic operators. They are jaq's, except that dividing by zero is an error and `%`
//! truncates its operands to integers.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use jaq_core::{Error, ValR};
use jaq_json::Val;
use jaq_std::ValT as _;

use super::{Json, wrap_result};

impl Add for Json {
    type Output = ValR<Self>;

    fn add(self, other: Self) -> ValR<Self> {
        wrap_result(self.0 + other.0)
    }
}

impl Sub for Json {
    type Output = ValR<Self>;

    fn sub(self, other: Self) -> ValR<Self> {
        wrap_result(self.0 - other.0)
    }
}

impl Mul for Json {
    type Output = ValR<Self>;

    fn mul(self, other: Self) -> ValR<Self> {
        wrap_result(self.0 * other.0)
    }
}

impl Div for Json {
    type Output = ValR<Self>;

    fn div(self, other: Self) -> ValR<Self> {
        divide(self, other, Val::div)
    }
}

impl Rem for Json {
    type Output = ValR<Self>;

    fn rem(self, other: Self) -> ValR<Self> {
        let dividend = Self(self.rounded(f64::trunc));
        let divisor = Self(other.rounded(f64::trunc));
        divide(dividend, divisor, Val::rem)
    }
}

impl Neg for Json {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        wrap_result(-self.0)
    }
}

/// Applies `operator`, which is `/` or `%`. Fails if the divisor is zero.
fn divide(dividend: Json, divisor: Json, operator: fn(Val, Val) -> ValR<Val>) -> ValR<Json> {
    if divisor.0.as_f64() == Some(0.0) {
        return Err(Error::str(format_args!(
            "{dividend} and {divisor} cannot be divided because the divisor is zero"
        )));
    }
    wrap_result(operator(dividend.0, divisor.0))
}
