// Rations the checks that cost time: each has an allowance to start with, and then earns a fixed
// share of the run. So a short program gets every check, and a long one a sample.
#include "guard.h"

#include <sched.h>
#include <time.h>

enum { MILLISECOND = 1000000, EARNS_ONE_IN = 200, KEYS = 1 << 16 };

// What is new to the run has its own account, which routine work cannot use up.
static struct account {
  int64_t spent;
  word updated;
} accounts[2][2];

word nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);  // as in a call's origin
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

bool is_novel(word key) {
  static uint32_t seen[KEYS];
  uint32_t *entry = &seen[key % KEYS], tag = key >> 32 | 1;
  return *entry != tag && (*entry = tag);
}

static bool has_credit(struct account *account, int64_t allowance, word now) {
  if (now > account->updated)
    account->spent -= LEAST((word)account->spent, (now - account->updated) / EARNS_ONE_IN);
  account->updated = now;
  return account->spent < allowance;
}

// A program with no pool already pays the driver for each buffer, so it can be given more.
struct account *afford(enum expense expense, bool is_pooled, bool is_novel, word now) {
  int64_t allowance = (is_pooled ? 20 : 500) * MILLISECOND;
  struct account *routine = &accounts[expense][0], *novel = &accounts[expense][1];
  if (has_credit(routine, allowance, now)) return routine;
  return is_novel && has_credit(novel, 2 * allowance, now) ? novel : NULL;
}

void charge(struct account *account, word time) {
  if (account && (int64_t)time > 0) account->spent += time;
}

// The GPU may be waiting for something that this thread has yet to do, so no wait is endless.
bool await_event(void *event, word patience) {
  word start = patience ? nanoseconds() : 0;
  int result;
  while ((result = ASK_DRIVER(cuEventQuery, (void *), event)) == RESULT_NOT_READY && patience &&
         nanoseconds() - start < patience)
    sched_yield();
  return !result;
}
