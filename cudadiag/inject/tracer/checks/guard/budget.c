// Rations the checks that cost time: each has an allowance to start with, and then earns a fixed
// share of the run. So a short program gets every check, and a long one a sample.
#include "guard.h"

#include <sched.h>

enum { MILLISECOND = 1000000, EARNS_ONE_IN = 400, KEYS = 1 << 16 };
enum { LEAST_EARNED = 500, LONGEST_PAUSE = 250 * MILLISECOND };

// Each expense has two: one for routine work, and one for sites and sizes that are new to the run.
static struct account {
  int64_t spent;
} accounts[4];

bool is_novel(const struct call *call, word key) {
  static uint32_t seen[KEYS];
  struct site_memo *memo = call->site.memo;
  if (memo && memo->last_key == key) return false;
  if (memo) memo->last_key = key;
  uint32_t *entry = &seen[key % KEYS];
  uint32_t tag = key >> 32 | 1;
  if (*entry == tag) return false;
  *entry = tag;
  return true;
}

// A long pause earns little, or a program that works in bursts would pay for it in each of them.
static void earn(word now) {
  static word updated;
  word earned = now > updated ? LEAST(now - updated, LONGEST_PAUSE) / EARNS_ONE_IN : 0;
  if (now > updated && earned < LEAST_EARNED) return;
  updated = now;
  for (struct account *each = accounts; each < accounts + COUNT(accounts); ++each)
    each->spent -= LEAST((word)each->spent, earned);
}

// A program with no pool already pays the driver for each buffer, so it can be given more.
struct account *afford(enum expense expense, bool is_pooled, bool is_novel, word now) {
  int64_t allowance = (is_pooled ? 15 : 500) * MILLISECOND;
  struct account *routine = &accounts[2 * expense], *novel = routine + 1;
  earn(now);
  if (routine->spent < allowance) return routine;
  return is_novel && novel->spent < 2 * allowance ? novel : NULL;
}

void charge(struct account *account, word time) {
  if (account && (int64_t)time > 0) account->spent += time;
}

// The GPU may be waiting for something that this thread has yet to do, so no wait is endless.
bool await_event(void *event, word patience) {
  word start = patience ? time_now() : 0;
  int result;
  while ((result = ASK_DRIVER(cuEventQuery, (void *), event)) == RESULT_NOT_READY && patience &&
         time_now() - start < patience)
    sched_yield();
  return !result;
}
