/* Makes /dev/full a USB camera, beneath OpenCV: preload this, and it answers the V4L2 ioctls.
 *
 * It sends the file FAKE_V4L2_FRAME, of 64 x 48 pixels in the format FAKE_V4L2_FORMAT (MJPG or YUYV),
 * and is unplugged once that file is gone. It has a pan, a tilt and a zoom, which move nothing.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { WIDTH = 64, HEIGHT = 48, BUFFERS = 4, SIZE = 1 << 16 };
static void *buffers[BUFFERS];
static unsigned frames;

static int is_camera(int file) {
    struct stat about;
    return !fstat(file, &about) && S_ISCHR(about.st_mode) && about.st_rdev == makedev(1, 7);
}

static int fail(int reason) {
    errno = reason;
    return -1;
}

static int deliver(struct v4l2_buffer *buffer) {
    usleep(30000);
    int file = open(getenv("FAKE_V4L2_FRAME"), O_RDONLY);
    if (file < 0) return fail(ENODEV);
    buffer->index = frames++ % BUFFERS;
    buffer->length = SIZE;
    buffer->bytesused = read(file, buffers[buffer->index], SIZE);
    return close(file);
}

static struct v4l2_queryctrl controls[] = {
    {V4L2_CID_PAN_ABSOLUTE, .minimum = -468000, .maximum = 468000, .step = 3600},
    {V4L2_CID_TILT_ABSOLUTE, .minimum = -324000, .maximum = 324000, .step = 3600},
    {V4L2_CID_ZOOM_ABSOLUTE, .minimum = 100, .maximum = 400, .step = 1, .default_value = 100},
};
static int values[] = {7200, -3600, 175};

static int find(unsigned id) {
    for (int at = 0; at < 3; at++)
        if (controls[at].id == id) return at;
    return fail(EINVAL);
}

static int query(struct v4l2_queryctrl *asked) {
    int at = find(asked->id);
    if (at >= 0) *asked = controls[at];
    return at < 0 ? -1 : 0;
}

static int exchange(struct v4l2_ext_controls *list, int sets) {
    if (list->which != V4L2_CTRL_WHICH_CUR_VAL) return fail(EINVAL);
    for (struct v4l2_ext_control *each = list->controls; each < list->controls + list->count; each++) {
        int at = find(each->id);
        if (at < 0) return -1;
        if (sets) values[at] = each->value;
        each->value = values[at];
    }
    return 0;
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (!is_camera(file)) return syscall(SYS_ioctl, file, request, argument);

    struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_buffer *buffer = argument;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        *format = (struct v4l2_pix_format){WIDTH, HEIGHT, .bytesperline = 2 * WIDTH, .sizeimage = SIZE};
        memcpy(&format->pixelformat, getenv("FAKE_V4L2_FORMAT"), 4);
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = SIZE;
        buffer->m.offset = buffer->index * SIZE;
        return 0;
    case VIDIOC_QUERYCTRL:
        return query(argument);
    case VIDIOC_G_EXT_CTRLS:
    case VIDIOC_S_EXT_CTRLS:
        return exchange(argument, (unsigned)request == VIDIOC_S_EXT_CTRLS);
    case VIDIOC_DQBUF:
        return deliver(buffer);
    case VIDIOC_REQBUFS:
    case VIDIOC_QBUF:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    default:
        return fail(EINVAL);
    }
}

void *mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
    if (!is_camera(file)) return (void *)syscall(SYS_mmap, at, size, access, flags, file, offset);
    access = PROT_READ | PROT_WRITE;
    return buffers[offset / SIZE] = (void *)syscall(SYS_mmap, at, size, access, MAP_PRIVATE | MAP_ANON, -1, 0);
}

void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));
