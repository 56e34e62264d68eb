// Comes first on one library's include path, to make that another release.
#pragma once

#define KRONKIT_VERSION_MAJOR 99
#define KRONKIT_VERSION_MINOR 0
#define KRONKIT_VERSION_PATCH 0
