/* Takes the place of judge_model.c in a sniffer-only build. */
#include "judge.h"

uint8_t judge_pending;

uint8_t judge_was_busy(void) {
    return 0u;
}

void judge_init(void) {
}

uint8_t judge_sample(void) {
    return 0u;
}

void judge_report_early(void) {
}

void judge_report(void) {
}

void judge_report_state(void) {
}

void judge_gap(void) {
}

void judge_clear(void) {
}
