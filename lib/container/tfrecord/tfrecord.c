#include "container/tfrecord/tfrecord.h"

#include "container/tfrecord/sniff.h"

const rec_container rec_tfrecord = {
    .extensions = "tfrecord tfrecords tfrec tfrecs tfr tf_record tf_records record records",
    .traits = REC_STORES_FRAMES,
    .bid = rec_sniff_bid,
};
