/* Interrupts only queue samples and move bytes. Everything else happens in this loop, which takes
 * one sample a pass, and does its chores on a beat of at most 5 ms. */
#include "clock.h"
#include "frames.h"
#include "judge.h"
#include "link.h"
#include "port.h"
#include "queue.h"
#include "source.h"
#include "status.h"

#define MAX_BEATS_PUT_OFF 3u

static uint8_t sample_faults;
static uint8_t reported_bits;
static uint8_t reported_channel;
static uint8_t beats_to_hello;
static uint8_t beats_put_off;
static uint8_t status_put_off;

void main_restart(uint8_t cause) {
    judge_init();
    frames_start(cause);
    beats_to_hello = HELLO_BEATS;
}

static void report_status(void) {
    status_put_off = 0u;
    reported_bits = status_bits;
    reported_channel = status_channel;
    frames_fault();
}

static void take_sample(void) {
    uint8_t faults = source_poll();
    const uint8_t found = queue_look();

    if (found == QUEUE_SAMPLE) {
        frames_sample();
        sample_faults = status_check_sensors();
        sample_faults |= judge_sample();
        queue_pop();
    } else if (found == QUEUE_GAP) {
        frames_gap();
        judge_gap();
        status_latched |= queue_faults;
    }
    faults |= sample_faults;
    status_update(faults);
    if (found == QUEUE_GAP) {
        report_status();
    }
}

static void beat(uint8_t busy) {
    /* A beat needs both the timer and this loop to be alive. */
    PORT_KICK_WATCHDOG();
    if (status_clear_was_pressed() != 0u) {
        status_latched = 0u;
        judge_clear();
    }
    if (beats_to_hello != 0u) {
        beats_to_hello--;
    }
    if ((busy != 0u) && (beats_put_off != MAX_BEATS_PUT_OFF)) {
        beats_put_off++;
    } else if ((beats_to_hello <= HELLO_SLACK) && ((frames_rows == 0u) || (beats_to_hello == 0u))) {
        /* Between two samples frames, it cuts neither short. */
        beats_to_hello = HELLO_BEATS;
        frames_hello();
        if (frames_hello_part == 0u) {
            judge_report_state();
        }
    } else {
        beats_put_off = 0u;
        link_release(BEAT_BYTES);
    }
}

int main(void) {
    const uint8_t cause = port_init();

    status_init(cause);
    reported_channel = NO_CHANNEL;
    main_restart(cause);
    link_drain(LINK_EVERYTHING);
    source_init();
    port_start_clock();
    for (;;) {
        uint8_t busy;

        clock_wait();
        /* The outputs follow a decision at once. Most frames wait for the next pass, and sending
         * for the one after, so that no one period pays for them all. */
        busy = judge_pending;
        if (busy != 0u) {
            judge_report();
        }
        if ((status_bits != reported_bits) || (status_channel != reported_channel)) {
            /* A status that a decision changed waits one more pass. */
            if ((busy == 0u) || (status_put_off != 0u)) {
                report_status();
            } else {
                status_put_off = 1u;
            }
            busy = 1u;
        }
        take_sample();
        if (busy == 0u) {
            judge_report_early();
        }
        if (clock_ticks >= BEAT_TICKS) {
            clock_ticks = 0u;
            beat(busy | judge_was_busy());
        }
    }
}
