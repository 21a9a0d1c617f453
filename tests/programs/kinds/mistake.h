// The first argument names the mistake to make. With any other, the program is correct.
#pragma once
#include <cstring>

#include "check.h"

#define MISTAKE(name) (argc > 1 && !strcmp(argv[1], name))
