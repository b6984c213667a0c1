"""Lending Club's columns, by when they become known. Only those listed as known at issue can be features."""

import difflib
from collections.abc import Sequence

from volsel.data.columns import named_twice, plain
from volsel.data.ingested import AS_OF
from volsel.errors import ConfigError

ID, ISSUED, STATUS, LAST_PAID = "id", "issue_d", "loan_status", "last_pymnt_d"
LAST_PULLED = "last_credit_pull_d"
"""Ours: the month up to which the loan's file shows what happened."""

PAYMENTS = ("total_pymnt", "recoveries", "collection_recovery_fee")
CATEGORIES = (
    *("purpose", "home_ownership", "verification_status", "verification_status_joint"),
    *("application_type", "initial_list_status", "disbursement_method"),
)
MONTHS = ("earliest_cr_line", "sec_app_earliest_cr_line")
FUNDED = ("funded_amnt", "funded_amnt_inv", "installment")
"""Known only once a listing closes, so they are features only where asked for."""

_OFFER = "loan_amnt term int_rate grade sub_grade policy_code"
_BORROWER = "emp_length annual_inc annual_inc_joint dti dti_joint fico_range_low fico_range_high"
_ARREARS = """
    delinq_2yrs delinq_amnt acc_now_delinq pub_rec pub_rec_bankruptcies tax_liens tot_coll_amt pct_tl_nvr_dlq
    chargeoff_within_12_mths collections_12_mths_ex_med num_accts_ever_120_pd num_tl_120dpd_2m num_tl_30dpd
    num_tl_90g_dpd_24m mths_since_last_delinq mths_since_last_record mths_since_last_major_derog
    mths_since_recent_bc_dlq mths_since_recent_revol_delinq
"""
_NEW_CREDIT = """
    inq_last_6mths inq_last_12m inq_fi mths_since_recent_inq acc_open_past_24mths num_tl_op_past_12m
    open_acc_6m open_il_12m open_il_24m open_rv_12m open_rv_24m mths_since_rcnt_il mths_since_recent_bc
    mo_sin_rcnt_rev_tl_op mo_sin_rcnt_tl
"""
_ACCOUNTS = """
    open_acc total_acc mort_acc open_act_il total_cu_tl mo_sin_old_il_acct mo_sin_old_rev_tl_op num_actv_bc_tl
    num_actv_rev_tl num_bc_sats num_bc_tl num_il_tl num_op_rev_tl num_rev_accts num_rev_tl_bal_gt_0 num_sats
"""
_BALANCES = """
    revol_bal revol_util tot_cur_bal avg_cur_bal total_bal_il total_bal_ex_mort max_bal_bc il_util all_util
    bc_util bc_open_to_buy percent_bc_gt_75 total_rev_hi_lim tot_hi_cred_lim total_bc_limit
    total_il_high_credit_limit
"""
_SECOND_APPLICANT = """
    revol_bal_joint sec_app_fico_range_low sec_app_fico_range_high sec_app_inq_last_6mths sec_app_mort_acc
    sec_app_open_acc sec_app_revol_util sec_app_open_act_il sec_app_num_rev_accts
    sec_app_chargeoff_within_12_mths sec_app_collections_12_mths_ex_med sec_app_mths_since_last_major_derog
"""
_GROUPS = _OFFER, _BORROWER, _ARREARS, _NEW_CREDIT, _ACCOUNTS, _BALANCES, _SECOND_APPLICANT
AT_ISSUE = (*(name for group in _GROUPS for name in group.split()), *FUNDED, *MONTHS, *CATEGORIES)

_PRIVATE = ("emp_title", "desc", "title", "zip_code", "addr_state", "url", "member_id", ID)
_LATER = (
    *("loan_status", "pymnt_plan", "out_prncp", "total_pymnt", "total_rec_", "recoveries", "last_", "next_"),
    *("collection_recovery_fee", "hardship_", "deferral_", "payment_plan_", "orig_projected_", "settlement_"),
    *("debt_settlement_", AS_OF),
)
"""How their names begin. A column in no list is refused as a feature too."""

OUTCOME_COLUMNS = (STATUS, LAST_PAID, LAST_PULLED, AS_OF, *PAYMENTS)
_READ = {plain(name): name for name in (ID, ISSUED, *AT_ISSUE, *OUTCOME_COLUMNS)}
_TELLING = {plain(name) for name in (ISSUED, STATUS, "loan_amnt", "funded_amnt", "annual_inc", "sub_grade")}
_USUAL = {plain(name) for name in (*_OFFER.split(), "installment", "dti")}


def is_loan_header(header: Sequence[str]) -> bool:
    names = set(map(plain, header))
    return len(names & (_TELLING | _USUAL)) >= 3 and bool(names & _TELLING)


def loan_places(header: Sequence[str], origin: str) -> dict[str, int]:
    """By Lending Club's own spelling of each name."""
    places: dict[str, int] = {}
    for place, written in enumerate(header):
        if (name := _READ.get(plain(written))) in places:
            raise named_twice(origin, name)
        if name:
            places[name] = place
    return places


def is_later(name: str) -> bool:
    return plain(name).startswith(tuple(map(plain, _LATER)))


def feature_columns(asked: Sequence[str] | None) -> list[str]:
    if asked is None:
        return [name for name in AT_ISSUE if name not in FUNDED]
    for written in asked:
        if (name := plain(written)) in map(plain, _PRIVATE):
            why = "and free text, addresses and identifiers reach no model"
        elif is_later(written):
            why = "which is known only after the loan was issued, and would give its outcome away"
        elif _READ.get(name) not in AT_ISSUE:
            close = difflib.get_close_matches(written.lower(), AT_ISSUE, n=1)
            why = "which is not on the list of columns known at issue"
            why += "".join(f". The closest is {other!r}" for other in close)
        else:
            continue
        raise ConfigError(f"loans.features names {written!r}, {why}.")
    return [name for name in AT_ISSUE if plain(name) in map(plain, asked)]
