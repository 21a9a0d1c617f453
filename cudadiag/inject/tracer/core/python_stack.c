// Numbers each distinct Python stack of the calling thread.
//
// Frameworks release the GIL around driver calls, and taking it here could deadlock, so the public
// frame API is out of reach. A thread's own frames cannot change while it is inside our hook, so we
// read them in place. An interpreter whose layout is not listed gets no Python frames.
#include "records.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FRAMES = 96, MAX_LETTERS = 512, ABSENT = -1, OBJECT_TYPE = 8 };
enum { OWNER_IN_3_12 = 70, OWNED_BY_C_STACK = 3 };

// Byte offsets into CPython's thread state, frame and code object.
static const struct layout {
  int minor, thread_frame, inner_frame, previous, code, position, file, name, bytecode;
} layouts[] = {
    {8, 24, ABSENT, 24, 32, 104, 104, 112, ABSENT},
    {9, 24, ABSENT, 24, 32, 104, 104, 112, ABSENT},
    {10, 24, ABSENT, 24, 32, 96, 104, 112, ABSENT},
    {11, 56, 8, 48, 32, 56, 112, 120, 184},
    {12, 56, 0, 8, 0, 56, 112, 120, 192},
    {13, 72, ABSENT, 8, 0, 56, 112, 120, 200},
    {14, 72, ABSENT, 8, 0, 56, 112, 120, 208},
};

static struct python {
  const struct layout *layout;
  void *code_type;
  int (*is_initialized)(void);
  char *(*this_thread)(void);
  int (*line_at)(void *code, int offset);
  long (*length)(void *string);
  uint32_t (*letter)(void *string, long index);
} python;

static void *optional_symbol(const char *name) {
  void *found = dlsym(RTLD_DEFAULT, name);
  if (!found) dlerror();
  return found;
}

void find_python(void) {
  const char *(*version)(void) = optional_symbol("Py_GetVersion");
  int minor;
  if (!version || sscanf(version(), "3.%d", &minor) != 1 || strstr(version(), "free-threading"))
    return;
  struct python found = {
      .code_type = optional_symbol("PyCode_Type"),
      .is_initialized = optional_symbol("Py_IsInitialized"),
      .this_thread = optional_symbol("PyGILState_GetThisThreadState"),
      .line_at = optional_symbol("PyCode_Addr2Line"),
      .length = optional_symbol("PyUnicode_GetLength"),
      .letter = optional_symbol("PyUnicode_ReadChar"),
  };
  bool debug_build = optional_symbol("_Py_NegativeRefcount") && optional_symbol("_Py_RefTotal");
  if (debug_build || !found.code_type || !found.is_initialized || !found.this_thread ||
      !found.line_at || !found.length || !found.letter)
    return;
  for (size_t i = 0; i < COUNT(layouts); ++i)
    if (layouts[i].minor == minor) found.layout = &layouts[i];
  lock_trace();
  if (!python.layout) python = found;
  unlock_trace();
}

bool has_python_frames(void) { return python.layout && python.is_initialized(); }

static char *field(const char *object, int offset) { return *(char *const *)(object + offset); }

struct frame {
  char *code;
  int offset;
};

static int bytecode_offset(const struct layout *layout, const char *frame, const char *code) {
  if (layout->bytecode != ABSENT) return field(frame, layout->position) - (code + layout->bytecode);
  return *(const int *)(frame + layout->position) * (layout->minor == 10 ? 2 : 1);
}

static size_t copy_letters(uint32_t *into, void *string) {
  long length = python.length(string);
  length = length < 0 ? 0 : LEAST(length, MAX_LETTERS);
  for (long i = 0; i < length; ++i) into[i] = python.letter(string, i);
  into[length] = 0;
  return length + 1;
}

// A freed code object's address is reused, so its names are part of the key.
static word frame_bits(const struct layout *layout, struct frame frame) {
  word file = (word)field(frame.code, layout->file), name = (word)field(frame.code, layout->name);
  return (word)frame.code + ((word)frame.offset << 47) + file * 0xff51afd7ed558ccdull +
         name * 0xc4ceb9fe1a85ec53ull;
}

static word frame_id(struct frame frame) {
  static uint32_t letters[2 * (MAX_LETTERS + 1)];
  word *known = table_entry(mix(RECORD_PYTHON_FRAME, frame_bits(python.layout, frame)));
  if (!*known) {
    *known = next_id();
    struct python_frame_record record = {*known, python.line_at(frame.code, frame.offset)};
    size_t count = copy_letters(letters, field(frame.code, python.layout->file));
    count += copy_letters(letters + count, field(frame.code, python.layout->name));
    write_note(RECORD_PYTHON_FRAME, &record, sizeof record, letters, count * sizeof *letters);
  }
  return *known;
}

static __thread uint32_t borrowed;
void borrow_python_stack(uint32_t id) { borrowed = id; }

// Returns the stack's key, or 0 if it is empty. With `frames`, it lists them and counts them too.
__attribute__((always_inline)) static inline word walk_stack(struct frame *frames, size_t *count) {
  const struct layout *layout = python.layout;
  char *thread = layout && python.is_initialized() ? python.this_thread() : NULL;
  char *frame = thread ? field(thread, layout->thread_frame) : NULL;
  if (frame && layout->inner_frame != ABSENT) frame = field(frame, layout->inner_frame);

  size_t depth = 0;
  word key = RECORD_PYTHON_STACK;
  for (; frame && depth < MAX_FRAMES; frame = field(frame, layout->previous)) {
    // Each call from C adds an entry frame, which holds a code object only in 3.12.
    if (layout->minor == 12 && frame[OWNER_IN_3_12] == OWNED_BY_C_STACK) continue;
    // From 3.14 the low bits are a tag.
    char *code = (char *)((word)field(frame, layout->code) & ~(word)3);
    if (!code || field(code, OBJECT_TYPE) != python.code_type) continue;
    struct frame found = {code, bytecode_offset(layout, frame, code)};
    if (frames) frames[depth] = found;
    key = mix(key, frame_bits(layout, found));
    ++depth;
  }
  if (frames) *count = depth;
  return depth ? key : 0;
}

word python_stack_key(void) {
  return borrowed ? mix(UNIQUE_SALT, borrowed) : walk_stack(NULL, NULL);
}

uint32_t python_stack(void) {
  if (borrowed) return borrowed;
  struct frame frames[MAX_FRAMES];
  size_t depth;
  word key = walk_stack(frames, &depth);
  if (!depth) return 0;

  word id = peek_table(key);
  if (id) return id;
  lock_trace();
  id = *table_entry(key);
  if (!id) {
    word ids[MAX_FRAMES];
    for (size_t i = 0; i < depth; ++i) ids[i] = frame_id(frames[i]);
    id = next_id();
    *table_entry(key) = id;
    struct python_stack_record record = {.id = id};
    write_note(RECORD_PYTHON_STACK, &record, sizeof record, ids, depth * sizeof(word));
  }
  unlock_trace();
  return id;
}
