/* The model's library, as the main loop sees it. A sniffer-only build judges nothing. */
#ifndef JUDGE_H
#define JUDGE_H

#include <stdint.h>

/* Decisions made and not yet reported. */
extern uint8_t judge_pending;

/* Whether the last sample took extra work, with or without a decision. */
uint8_t judge_was_busy(void);

void judge_init(void);

/* Feeds queue_sample to the library, and latches its alarm. Returns FAULT_NOT_JUDGED or 0. */
uint8_t judge_sample(void);

/* Where several decisions fell on a sample that took no other extra work, sends the first. */
void judge_report_early(void);

/* Sends a frame for each pending decision. Call before the next sample or gap. */
void judge_report(void);

/* Sends what a host needs to take up the comparison of a recurrent net. */
void judge_report_state(void);

void judge_gap(void);
void judge_clear(void);

#endif
