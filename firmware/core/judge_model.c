#include "judge.h"

#include "frames.h"
#include "octavo_model.h"
#include "queue.h"
#include "status.h"

#if LINE_BYTES
#define LINES ((uint16_t)queue_sample[CHANNELS])
#else
#define LINES 0u
#endif

uint8_t judge_pending;

static octavo_model_state state;
static octavo_model_result result;
static uint8_t reported;

uint8_t judge_was_busy(void) {
    return judge_pending | result.busy;
}

void judge_init(void) {
    octavo_model_init(&state);
}

uint8_t judge_sample(void) {
    octavo_model_step(&state, queue_sample, LINES, &result);
    judge_pending = result.count;
#ifdef OCTAVO_MODEL_PHASE_LANES
    judge_pending |= result.phase_count;
#endif
    if (result.alarm != 0u) {
        status_latched |= STATUS_ALARM;
    }
    return (result.fault != 0u) ? FAULT_NOT_JUDGED : 0u;
}

void judge_report_early(void) {
    if ((OCTAVO_MODEL_LANES > 1) && (judge_pending > 1u) && (result.count > 1u) && !result.busy) {
        frames_decisions(OCTAVO_FRAME_DECISION, result.decisions, 1u);
        reported = 1u;
    }
}

void judge_report(void) {
#ifdef OCTAVO_MODEL_PHASE_LANES
    frames_decisions(OCTAVO_FRAME_PHASE, result.phases, result.phase_count);
#endif
    frames_decisions(OCTAVO_FRAME_DECISION, &result.decisions[reported], result.count - reported);
    reported = 0u;
    judge_pending = 0u;
}

void judge_report_state(void) {
#ifdef OCTAVO_MODEL_PHASE_LANES
    frames_whole_state(&state);
#endif
}

void judge_gap(void) {
    octavo_model_gap(&state);
}

void judge_clear(void) {
    octavo_model_clear(&state);
}
