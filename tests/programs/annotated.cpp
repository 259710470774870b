// annotated.c as C++, where it uses the scoped range.
#include "annotated.c"
