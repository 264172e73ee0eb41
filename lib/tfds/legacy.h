/* features.json as TFDS wrote it before 4.5, where a node has a "type" and a "content". */
#ifndef REC_TFDS_LEGACY_H
#define REC_TFDS_LEGACY_H

#include "json/json.h"

/*
 * The same node in today's form, which the caller releases; its children keep theirs. A class that
 * is not known gives a node with a name and no content. NULL if the node is malformed.
 *
 *   {"type": "....Tensor", "content": {"shape": [null, 2], "dtype": "int32"}}
 *   {"pythonClassName": "....Tensor", "tensor": {"shape": {"dimensions": [-1, 2]}, "dtype": ...}}
 */
json_object *rec_tfds_modernise(json_object *node);

#endif
